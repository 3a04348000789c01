"""The .deb, unpacked in a directory. Only a guest installs it: see tests/vm."""

import re
import stat
import subprocess

import pytest
from harness import Profctl, sandbox, wait_until
from harness.binaries import tool
from harness.sandbox import SOURCE


@pytest.fixture(scope="module")
def deb(build, require):
    for program in ("dpkg-shlibdeps", "scdoc", "xz"):
        require(program)
    directory = sandbox.make_directory("deb")
    # What the builder's umask is must not show in the package.
    script = 'umask 077 && exec "$@"'
    make = SOURCE / "systemd/debian/make-deb"
    return tool("sh", "-c", script, "sh", make, build.directory, directory).strip()


@pytest.fixture(scope="module")
def root(deb):
    directory = sandbox.make_directory("root")
    tool("dpkg-deb", "--raw-extract", deb, directory)
    return directory


def test_contents(root, deb, build):
    version = tool(build.profctl, "--version").split()[1]
    assert deb.endswith(f"/profd_{version}_amd64.deb")
    assert tool("dpkg-deb", "--field", deb, "Version").strip() == version
    assert re.search(r"\blibbpf1 \(>= .*\blibdw1 ", tool("dpkg-deb", "--field", deb, "Depends"))
    assert (root / "DEBIAN/conffiles").read_text() == "/etc/profd.conf\n"
    assert not re.search(r"^[^#\n]", (root / "etc/profd.conf").read_text(), re.M)
    tool("md5sum", "--check", "DEBIAN/md5sums", cwd=root)

    files = {str(path.relative_to(root)): path for path in root.rglob("*") if path.is_file()}
    assert files.keys() >= {
        "usr/lib/sysusers.d/profd.conf",
        "usr/share/bash-completion/completions/profctl",
        "usr/share/zsh/vendor-completions/_profctl",
        "usr/share/man/man1/profctl.1.gz",
        "usr/share/man/man5/profd.conf.5.gz",
        "usr/share/man/man8/profd.8.gz",
    }
    modes = {name: stat.S_IMODE(path.stat().st_mode) for name, path in files.items()}
    assert {name: mode for name, mode in modes.items() if mode != 0o644} == dict.fromkeys(
        ["usr/bin/profctl", "usr/bin/profd"]
        + ["usr/libexec/profd/profd-fetch", "usr/libexec/profd/profd-symbolizer"]
        + ["usr/libexec/profd/profctl-network"]
        + ["DEBIAN/postinst", "DEBIAN/postrm", "DEBIAN/prerm"],
        0o755,
    )


def test_the_scripts_manage_the_units(root):
    units = root / "usr/lib/systemd/system"
    assert 'ExecStart="/usr/bin/profd"' in (units / "profd.service").read_text()
    assert "units='profd.service'" in (root / "DEBIAN/postinst").read_text()
    assert re.search(r"optional_units='.*profd-serve", (root / "DEBIAN/postinst").read_text())
    assert re.search(r"optional_units='.*profd-push", (root / "DEBIAN/postinst").read_text())
    assert "purge profd.service" in (root / "DEBIAN/postrm").read_text()
    stopped = re.search(r"invoke stop (.*) >", (root / "DEBIAN/prerm").read_text())[1].split()
    assert set(stopped) == {unit.name for unit in units.iterdir() if "@" not in unit.name}


def test_lintian_has_no_error_or_warning(deb, require):
    argv = [require("lintian"), "--no-cfg", "--fail-on", "error,warning", deb]
    result = subprocess.run(argv, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_it_runs_with_the_checkout_gone_and_can_name_itself(root, build, spawn, scratch):
    script = 'mount -t tmpfs none "$0" && mount -t tmpfs none "$1" && shift && exec "$@"'
    hidden = ("unshare", "--mount", "sh", "-c", script, build.directory, SOURCE)
    path, profctl = scratch / "s", root / "usr/bin/profctl"
    daemon = spawn(
        *(*hidden, root / "usr/bin/profd", "--socket", path, "--state-dir", scratch / "state"),
        *("--config", root / "etc/profd.conf"),
        cwd="/",
    )
    wait_until(lambda: path.exists() or daemon.popen.poll(), "profd to listen")

    command = ("--", "timeout", "0.5", build.workload("spin"))
    assert "main;outer;inner" in tool(*hidden, profctl, "export", "--socket", path, *command)

    # A static function of a stripped program, which only its MiniDebugInfo can name.
    reader = spawn(profctl, "report", "--input", "-")
    client = Profctl(profctl, path)
    wait_until(lambda: "report_run" in client.run("stacks", "--pid", reader.pid).stdout, "a name")
    assert ".symtab" not in tool("readelf", "--sections", profctl)


def test_a_directory_that_is_no_build_is_refused(scratch, deb):
    argv = [SOURCE / "systemd/debian/make-deb", scratch]
    result = subprocess.run(argv, capture_output=True, text=True)
    assert result.returncode == 1 and "is no build directory" in result.stderr
    assert not any(scratch.iterdir())


def test_without_scdoc_the_rest_is_installed(build, scratch, require):
    argv = [require("cmake"), "--install", build.directory, "--prefix", scratch]
    argv += ["--component", "Unspecified"]
    result = subprocess.run(argv, capture_output=True, text=True, env={"PATH": str(scratch)})
    assert result.returncode == 0 and "Skipping the man pages" in result.stderr
    assert (scratch / "share/zsh/site-functions/_profctl").exists()
    assert not (scratch / "share/man").exists()
