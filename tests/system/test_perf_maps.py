"""Perf maps that change, come late or are hostile, written here for a JIT that has none."""

import os
import random
import stat
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import NOBODY, Process, Profctl, wait_until
from harness.binaries import in_container, install, with_tmp
from harness.process import descendants
from harness.users import AS_NOBODY
from harness.waits import settle

UNNAMED = "[anon]"


@dataclass
class Jit:
    process: Process
    pid: int
    address: int
    map: Path
    profctl: Profctl

    def line(self, name):
        return f"{self.address:x} 11 {name}\n"

    def append_text(self, text):
        with self.map.open("a") as file:
            file.write(text)

    def append(self, name):
        self.append_text(self.line(name))

    def run(self, command):
        self.process.popen.stdin.write(f"{command}\n".encode())
        self.process.wait_ready()
        return self

    def names(self, marker):
        """What the generated code is called in the stacks that go on to `marker`."""
        stacks = [s.physical for s in self.profctl.folded("--pid", self.pid) if marker in s.user]
        names = {frames[frames.index(marker) - 1] for frames in stacks}
        return {UNNAMED if n.startswith(UNNAMED) else n.removesuffix("_[j]") for n in names}

    def second_names(self):
        """Runs until a sample has a name. None has before profd has seen a map's change."""
        return wait_until(lambda: self.run("b").names("second_marker") - {UNNAMED}, "a name")

    def problems(self):
        modules = self.profctl.report("--pid", self.pid)["unnamed_modules"]
        return " ".join(module["problem"] for module in modules if module["name"] == UNNAMED)


@pytest.fixture
def tmp(scratch):
    """The target's /tmp."""
    (scratch / "tmp").mkdir()
    (scratch / "tmp").chmod(0o1777)
    return scratch / "tmp"


@pytest.fixture
def jit(build, spawn, profctl, scratch, tmp):
    def start(*prefix):
        program = install(build.workload("generated"), scratch / "generated")
        process = spawn(*with_tmp(tmp, *prefix, program))
        address = int(process.read_line(), 16)
        return Jit(process, process.pid, address, tmp / f"perf-{process.pid}.map", profctl)

    return start


def test_a_line_that_overlaps_an_older_one_names_only_later_samples(jit):
    target = jit()
    target.append("old")
    assert target.run("a").names("first_marker") == {"old"}
    target.append_text(f"{target.address - 16:x} 40 new\n")
    assert target.second_names() == {"new"}
    assert target.names("first_marker") == {"old"}


def test_code_replaced_between_two_reads_never_gets_the_other_name(jit):
    target = jit()

    def alternate():
        for _ in range(6):
            target.append("first")
            target.run("a").append("second")
            target.run("b")
        names = [target.names(marker) - {UNNAMED} for marker in ("first_marker", "second_marker")]
        return all(names) and names

    assert wait_until(alternate, "a name under each marker") == [{"first"}, {"second"}]


def test_an_appended_line_does_not_name_earlier_samples(jit):
    target = jit()
    target.map.write_text("1000 10 elsewhere\n")
    assert target.run("a").names("first_marker") == {UNNAMED}
    target.append("later")
    assert target.run("b").names("second_marker") == {"later"}
    assert target.names("first_marker") == {UNNAMED}


@pytest.mark.parametrize("name", ["x", "new", "much_longer_than_before"])
@pytest.mark.parametrize("how", ["rewritten", "replaced"])
def test_a_new_edition(jit, how, name):
    target = jit()
    target.append("old")
    assert target.run("a").names("first_marker") == {"old"}
    if how == "replaced":
        target.map.unlink()
    target.map.write_text(target.line(name))
    assert target.second_names() == {name}
    assert target.names("first_marker") == {"old"}


def test_a_new_edition_ends_the_code_that_it_leaves_out(jit):
    target = jit()
    target.append("old")
    assert target.run("a").names("first_marker") == {"old"}
    target.map.write_text("1000 10 elsewhere\n")
    assert target.names("first_marker") == {"old"}
    assert target.run("b").names("second_marker") == {UNNAMED}


def test_a_late_map_names_earlier_samples_and_sleeping_threads(jit):
    target = jit().run("a").run("s")
    settle(target.pid)
    assert wait_until(lambda: target.names("sleep_marker"), "a sweep") == {UNNAMED}
    assert "has no perf map" in target.problems()
    target.append("late")
    assert target.names("first_marker") == target.names("sleep_marker") == {"late"}


def test_a_late_map_with_two_names_for_an_address_gives_neither(jit):
    target = jit().run("a")
    assert target.names("first_marker") == {UNNAMED}
    target.map.write_text(target.line("one") + target.line("other"))
    assert target.names("first_marker") == {UNNAMED}


def test_a_map_written_at_exit(jit):
    target = jit().run("a")
    assert target.names("first_marker") == {UNNAMED}
    target.append("last")
    target.process.kill()
    assert target.names("first_marker") == {"last"}


def test_names_reach_history(start_daemon, jit, scratch):
    daemon = start_daemon("--freq", 999, "--state-dir", scratch / "state")
    target = jit()
    target.profctl = daemon.profctl
    target.append("kept")
    # Its /tmp is its own, and out of reach once it is gone.
    assert target.run("a").names("first_marker") == {"kept"}
    target.process.kill()
    daemon.stop()
    target.map.unlink()
    target.profctl = start_daemon("--state-dir", scratch / "state").profctl
    assert target.names("first_marker") == {"kept"}


def test_the_map_of_an_earlier_process_names_nothing(jit):
    target = jit()
    draft = target.map.with_name("draft")
    draft.write_text(target.line("earlier"))
    os.utime(draft, (0, draft.stat().st_mtime - 60))
    draft.rename(target.map)
    assert target.run("a").names("first_marker") == {UNNAMED}
    assert "left by an earlier process" in target.problems()
    target.append_text("1000 10 elsewhere\n")
    assert target.run("b").names("second_marker") == {UNNAMED}
    assert target.names("first_marker") == {UNNAMED}


def plant_fifo(target):
    os.mkfifo(target.map, 0o666)


def plant_device(target):
    os.mknod(target.map, stat.S_IFCHR | 0o666, os.stat("/dev/zero").st_rdev)


def plant_anothers(target):
    draft = target.map.with_name("draft")
    draft.write_text(target.line("planted"))
    os.chown(draft, 4321, 4321)
    draft.rename(target.map)


def plant_link_to_anothers(target):
    other = target.map.with_name("other")
    other.write_text(target.line("planted"))
    os.chown(other, 4321, 4321)
    target.map.symlink_to("other")


def plant_link_to_secret(target):
    secret = target.map.with_name("secret")
    secret.write_text(target.line("planted"))
    secret.chmod(0o600)
    target.map.symlink_to("secret")


def plant_huge(target):
    target.append("planted")
    os.truncate(target.map, 1 << 40)


@pytest.mark.parametrize(
    "plant, reason",
    [
        (plant_fifo, "not a regular file"),
        (plant_device, "not a regular file"),
        (plant_anothers, "belongs to another user"),
        (plant_link_to_anothers, "belongs to another user"),
        (plant_link_to_secret, "no regular file that the process can read"),
        (plant_huge, "over 256 MiB"),
    ],
)
def test_refused(jit, plant, reason):
    target = jit(*AS_NOBODY)
    plant(target)
    assert target.run("a").names("first_marker") == {UNNAMED}
    assert reason in target.problems()


def test_the_users_own_map(jit):
    target = jit(*AS_NOBODY)
    target.append("mine")
    os.chown(target.map, NOBODY.uid, NOBODY.gid)
    target.map.chmod(0o600)
    assert target.run("a").names("first_marker") == {"mine"}


@pytest.fixture
def contained(build, spawn, profctl, scratch):
    install(build.workload("generated"), scratch / "image/generated")
    (scratch / "image/tmp").mkdir()
    process = spawn(*in_container(scratch / "image", scratch / "root", "/generated"))
    address = int(process.read_line(), 16)
    (pid,) = descendants(process.pid)
    return Jit(process, pid, address, Path(f"/proc/{pid}/root/tmp/perf-1.map"), profctl)


def test_a_map_written_as_the_container_ends_is_read_and_let_go(contained, daemon):
    def holds_the_map():
        links = subprocess.run(["ls", "-l", f"/proc/{daemon.pid}/fd"], capture_output=True).stdout
        return b"perf-1.map" in links

    assert contained.run("a").names("first_marker") == {UNNAMED}
    contained.append("last")
    contained.process.kill()
    assert contained.names("first_marker") == {"last"}
    wait_until(lambda: not holds_the_map(), "profd to close the map")


@pytest.mark.parametrize("way_out", ["", "../../../../.."], ids=["absolute", "relative"])
def test_a_link_does_not_lead_out_of_the_container(contained, scratch, way_out):
    target = contained
    (scratch / "outside").write_text(target.line("outside"))
    target.map.symlink_to(f"{way_out}{scratch}/outside")
    assert target.run("a").names("first_marker") == {UNNAMED}
    target.map.unlink()
    target.append("inside")
    assert target.names("first_marker") == {"inside"}


def test_garbage_costs_only_its_own_lines(jit):
    target = jit()
    garbage = random.Random(1).randbytes(2 << 20) + b"f" * (1 << 20) + b"\n0 0 empty\n"
    target.map.write_bytes(garbage + b"ffffffffffffff00 1000 wraps\n")
    target.append("valid")
    assert target.run("a").names("first_marker") == {"valid"}


def test_a_name_cannot_steer_the_terminal_or_split_a_stack(jit, profctl):
    target = jit()
    target.map.write_bytes(b"%x 11 evil\x1b[2J;\r\xff\xc2\x9b<b>end\n" % target.address)
    (name,) = target.run("a").names("first_marker")
    assert name.startswith("evil") and name.endswith("end")
    for command in ("report", "stacks"):
        settle(target.run("s").pid)
        text = profctl(command, "--pid", target.pid)
        assert "evil" in text and not set(text) & set("\x1b\r\x9b")
        target.run("-")
