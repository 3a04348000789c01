"""The manual names everything that the programs take, and no more, and its links lead somewhere."""

import re
import subprocess

from harness.help import commands, options
from harness.sandbox import SOURCE

RELATIVE_LINK = r"\]\((?!\w+:)([^)\s]+)\)"


def terms(page, section):
    """The bold words in the lines that begin an entry, from a section to the end of the page."""
    text = (SOURCE / f"docs/man/{page}.scd").read_text().partition(f"\n# {section}\n")[2]
    return set(re.findall(r"\*([-\w]+)\*", "\n".join(re.findall(r"^(\*.*)\n\t", text, re.M))))


def long_options(words):
    return {word for word in words if word.startswith("--")}


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    """As GitHub makes them of its headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_relative_links_resolve():
    pages = [SOURCE / "README.md", *SOURCE.glob("docs/*.md")]
    links = [(page, link) for page in pages for link in re.findall(RELATIVE_LINK, prose(page))]
    assert links
    assert [f"{page.name}: {link}" for page, link in links if not resolves(page, link)] == []


def test_profctl_1(build):
    taken = {option for name in commands(build.profctl) for option in options(build.profctl, name)}
    assert long_options(terms("profctl.1", "OPTIONS")) == taken - {"--help"}
    listed = terms("profctl.1", "COMMANDS") - terms("profctl.1", "OPTIONS")
    assert listed == set(commands(build.profctl))


def test_profd_8(build):
    assert long_options(terms("profd.8", "OPTIONS")) == set(options(build.profd))


def test_profd_conf_5_and_the_default_file(build, scratch):
    (scratch / "conf").write_text("nonsense = 1\n")
    argv = [build.profd, "--config", scratch / "conf", "--socket", scratch / "s"]
    refusal = subprocess.run(argv, capture_output=True, text=True).stderr
    settings = set(re.search(r"use one of ([\w, ]+)", refusal)[1].split(", "))
    assert terms("profd.conf.5", "DESCRIPTION") == settings
    commented = re.findall(r"^# *(\w+) =", (SOURCE / "systemd/profd.conf").read_text(), re.M)
    assert set(commented) == settings
