"""The man pages and the default profd.conf name everything that the programs take, and no more."""

import re
import subprocess

from harness.help import commands, options
from harness.sandbox import SOURCE


def terms(page, section):
    """The bold words in the lines that begin an entry, from a section to the end of the page."""
    text = (SOURCE / f"docs/man/{page}.scd").read_text().partition(f"\n# {section}\n")[2]
    return set(re.findall(r"\*([-\w]+)\*", "\n".join(re.findall(r"^(\*.*)\n\t", text, re.M))))


def long_options(words):
    return {word for word in words if word.startswith("--")}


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
