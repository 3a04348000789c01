"""What "cmake --install" puts where, and that it works from there."""

import os
import subprocess

import pytest
from harness import Profctl, wait_until


def install(build, prefix, **env):
    argv = ["cmake", "--install", build.directory, "--prefix", prefix]
    # This spares install_manifest.txt, by which a real installation is removed.
    argv += ["--component", "Unspecified"]
    subprocess.run(argv, env=os.environ | env, check=True, stdout=subprocess.DEVNULL)


@pytest.fixture
def prefix(build, scratch):
    install(build, scratch / "odd prefix")
    return scratch / "odd prefix"


def test_the_programs_work_with_the_build_gone(build, prefix, spawn, scratch):
    hide = f'mount -t tmpfs none "{build.directory}" && exec "$@"'
    path = scratch / "s"
    daemon = spawn(
        *("unshare", "--mount", "sh", "-c", hide, "sh", prefix / "bin/profd"),
        *("--socket", path, "--config", prefix / "share/profd/profd.conf"),
    )
    wait_until(lambda: path.exists() or daemon.popen.poll(), "profd to listen")
    command = ("--", "timeout", "0.5", build.workload("spin"))
    assert "main;outer;inner" in Profctl(prefix / "bin/profctl", path)("export", *command)
    assert "main;outer;inner" in Profctl(prefix / "bin/profctl")("export", *command)
    assert os.access(prefix / "libexec/profd/profd-fetch", os.X_OK)


def test_the_unit_is_valid_and_names_the_installed_daemon(prefix, require):
    unit = prefix / "lib/systemd/system/profd.service"
    assert f'ExecStart="{prefix}/bin/profd"\n' in unit.read_text()
    argv = [require("systemd-analyze"), "verify", "--man=no", *unit.parent.iterdir()]
    result = subprocess.run(argv, capture_output=True, text=True)
    assert result.returncode == 0 and "profd" not in result.stderr, result.stderr


@pytest.mark.parametrize(
    ("name", "limit"),
    [("profd.service", 30), *((f"profd-{n}.service", 16) for n in ("fetch@", "push", "serve"))],
)
def test_the_units_are_confined(prefix, require, name, limit):
    """The limit is in tenths of a point of exposure."""
    argv = [require("systemd-analyze"), "security", "--offline=true", f"--threshold={limit}"]
    subprocess.run([*argv, prefix / "lib/systemd/system" / name], check=True)


def test_sysusers_makes_the_user_and_group(build, scratch, require):
    install(build, "/usr", DESTDIR=str(scratch))
    subprocess.run([require("systemd-sysusers"), "--root", scratch], check=True)
    assert (scratch / "etc/group").read_text().startswith("profd:x:")
    assert (scratch / "etc/passwd").read_text().startswith("profd:x:")


def test_settings_are_installed_system_wide_only_and_never_replaced(build, scratch):
    settings = scratch / "etc/profd.conf"
    install(build, "/opt/profd", DESTDIR=str(scratch))
    assert not settings.exists()

    install(build, "/usr/local", DESTDIR=str(scratch))
    assert "#frequency = 99" in settings.read_text()
    unit = (scratch / "usr/local/lib/systemd/system/profd.service").read_text()
    assert 'ExecStart="/usr/local/bin/profd"' in unit

    settings.write_text("frequency = 49\n")
    install(build, "/usr/local", DESTDIR=str(scratch))
    assert settings.read_text() == "frequency = 49\n"
