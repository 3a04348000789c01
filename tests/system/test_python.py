"""CPython's frames, in one stack with the native ones, on each supported version that is here."""

import re
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import pytest
from harness import Profctl, parse_folded, wait_until, weight
from harness.binaries import WORKLOADS, tool
from harness.paths import ENOUGH_S, THREAD, assert_mostly, through
from harness.varlink import Client

SCRIPT = WORKLOADS / "python/frames.py"
DEBIAN = "/usr/bin/python3"
TOP = ("<module>", "main")
STARTED = ("Thread._bootstrap", "Thread._bootstrap_inner", "Thread.run")
SHARE = 0.95


@pytest.fixture(scope="module", params=[DEBIAN, "python3.12", "python3.13"])
def python(request, find_python):
    return find_python(request.param)


@pytest.fixture
def run(workload, profctl):
    """run(python, case) gives the samples from after the daemon has met the interpreter."""

    def samples(python, *args, seconds=ENOUGH_S):
        process = meet(profctl, workload(python, SCRIPT, *args))
        before = profctl.samples("--pid", process.freeze().pid)
        process.send(signal.SIGCONT)
        after = profctl.samples("--pid", process.burn(seconds).freeze().pid)
        return difference(after, before)

    return samples


def meet(profctl, process):
    wait_until(lambda: any(map(scripted, profctl.folded("--pid", process.pid))), "a Python frame")
    return process


def busiest_thread(profctl, process):
    threads = profctl.threads("--pid", process.pid, "--state", "running")
    return max(threads, key=lambda thread: thread["samples"])


def difference(after, before):
    earlier = {replace(stack, weight=0): stack.weight for stack in before}
    new = [replace(s, weight=s.weight - earlier.get(replace(s, weight=0), 0)) for s in after]
    return [stack for stack in new if stack.weight > 0]


def scripted(stack):
    """Its Python frames, less pytest's own from between the fork and the exec."""
    if "Popen._execute_child_[j]" in stack.frames:
        return ()
    return tuple(frame[:-4] for frame in stack.frames if frame.endswith("_[j]"))


def on_path(stacks, *path, root="_start"):
    """The whole stacks that have just these Python frames, and no evaluator's."""
    return [
        stack
        for stack in stacks
        if (stack.marker, stack.user[:1], scripted(stack)) == (None, (root,), path)
        and "_PyEval_EvalFrameDefault" not in stack.physical
    ]


def line_of(comment):
    lines = SCRIPT.read_text().split("\n")
    return next(i for i, line in enumerate(lines, 1) if line.endswith("# " + comment))


def test_methods_and_closures(run, python):
    stacks = run(python, "methods")
    path = (*TOP, "methods", "Worker.__init__", "Worker.__init__.<locals>.inner", "spin")
    assert_mostly(on_path(stacks, *path), stacks, SHARE)
    assert_mostly([s for s in stacks if s.user[-1] == "spin_[j]"], stacks, 0.9)


def test_callback_through_c(run, python):
    stacks = run(python, "callback")
    found = on_path(stacks, *TOP, "callback", "callback.<locals>.compare", "spin")
    order = re.compile(r".*;callback_\[j\];.*ffi_call.*qsort.*;callback\.<locals>\.compare_.*")
    assert_mostly([s for s in found if order.fullmatch(";".join(s.user))], stacks, SHARE)


def test_generator_with_names_of_every_width(run, python):
    stacks = run(python, "generator")
    path = (*TOP, "generator", "générer", "計算", "𐐨", "spin")
    assert_mostly(on_path(stacks, *path), stacks, SHARE)


def test_coroutines(run, python):
    stacks = run(python, "coroutine")
    end = ("Handle._run", "coroutine.<locals>.handler", "coroutine.<locals>.leaf", "spin")
    found = [s for s in stacks if scripted(s)[:3] + scripted(s)[-4:] == (*TOP, "coroutine", *end)]
    assert_mostly(found, stacks, SHARE)


def test_deep_recursion(run, python):
    stacks = run(python, "recursion", 900)
    assert_mostly(on_path(stacks, *TOP, "recursion", *["descend"] * 900, "spin"), stacks, SHARE)


def test_recursion_past_the_limit_is_marked(run, python):
    stacks = run(python, "recursion", 3000)
    path = (*["descend"] * 1023, "spin")
    cut = [s for s in stacks if s.marker == "[truncated]" and scripted(s) == path]
    assert_mostly([s for s in cut if s.user[0] == "descend_[j]"], stacks, SHARE)


def test_frames_outlast_a_truncated_native_stack(run, python):
    stacks = run(python, "no_rules")
    found = [s for s in stacks if s.marker == "[truncated]" and scripted(s) == (*TOP, "no_rules")]
    assert_mostly([s for s in found if not s.user[-1].endswith("_[j]")], stacks, SHARE)


def test_threads_with_and_without_the_gil(run, python):
    stacks = run(python, "threads", seconds=0.4)
    holding = on_path(stacks, *TOP, "threads", "spin")
    without = on_path(stacks, *STARTED, "compress", root=THREAD[0])
    assert holding and through(without, "deflate")
    assert_mostly(holding + without, stacks, SHARE)


def test_asleep_since_before_the_daemon(build, workload, python):
    """A private daemon gets one chance, and has never seen this interpreter."""
    process = workload(python, SCRIPT, "asleep")
    wait_until(lambda: "sleep" in Path(f"/proc/{process.pid}/wchan").read_text(), "the sleep")
    output = Profctl(build.profctl)("stacks", "--pid", process.pid)
    assert re.search(rf"Worker\.nap .*frames\.py:{line_of('the nap')}\b", output), output


def test_blocked_thread(workload, profctl, python):
    process = workload(python, SCRIPT, "threads")

    def napping():
        stacks = [s for s in profctl.folded("--pid", process.pid) if s.state == "blocked"]
        found = on_path(stacks, *STARTED, "Worker.nap", root=THREAD[0])
        return [s for s in through(found, "clock_nanosleep") if "nanosleep" in " ".join(s.kernel)]

    wait_until(napping, "a stack from the thread's start to the kernel's sleep")


def test_function_table_and_lines(workload, profctl, python):
    process = meet(profctl, workload(python, SCRIPT, "spin")).burn(0.5).freeze()
    thread = busiest_thread(profctl, process)
    hottest = thread["details"][0]
    assert (hottest["name"], hottest["module"]) == ("spin", "frames.py")
    assert {line["file"] for line in hottest["lines"]} == {str(SCRIPT)}
    expected = {line_of("spin's first line"), line_of("spin's last line")}
    assert {line["line"] for line in hottest["lines"]} == expected


def test_lambdas_stay_apart(workload, profctl):
    process = meet(profctl, workload(Path(DEBIAN), SCRIPT, "lambdas")).burn(ENOUGH_S).freeze()
    thread = busiest_thread(profctl, process)
    rows = [row for row in thread["functions"] if row["name"] == "lambdas.<locals>.<lambda>"]
    assert {row["file"] for row in rows} == {f"{SCRIPT}:{line_of(n)}" for n in ("one", "another")}


def test_forked_child_is_named_from_its_first_sample(workload, profctl, python):
    process = meet(profctl, workload(python, SCRIPT, "forked"))
    stacks = []
    for _ in range(4):
        process.popen.stdin.write(b"\n")
        stacks += profctl.samples("--pid", process.read_line())
    found = [s for s in stacks if scripted(s)[:3] == (*TOP, "forked")]
    assert_mostly(found, [s for s in stacks if s.user], SHARE)


def test_known_program_is_named_from_its_first_sample(run, spawn, profctl):
    run(Path(DEBIAN), "spin", seconds=0.01)
    process = spawn(DEBIAN, "-S", SCRIPT, "brief")
    process.wait()
    stacks = through(profctl.samples("--pid", process.pid), "Py_RunMain")
    assert weight(through(stacks, "brief_[j]")) >= 25
    assert_mostly([s for s in stacks if "_PyEval_EvalFrameDefault" not in s.user], stacks, SHARE)


def test_discarded_code_leaves_no_stale_names(workload, profctl, python):
    process = meet(profctl, workload(python, SCRIPT, "cycle"))
    process.popen.stdin.write(b"\n")
    assert int(process.read_line()) < 100, "the addresses were not reused"
    paths = map(scripted, profctl.samples("--pid", process.pid))
    calls = {path[-2:] for path in paths if path and path[-1].startswith("made_")}
    assert len(calls) > 100
    for caller, name in calls:
        assert caller == ("call_odd" if int(name[5:]) % 2 else "call_even")


def test_container(workload, profctl, python):
    """Its script is in a file system that only it sees, and it is PID 1."""
    inside = 'mount -t tmpfs none /mnt && cp "$1" /mnt/app.py && exec "$0" /mnt/app.py spin'
    unshare = (Path(shutil.which("unshare")), "-pfm", "--mount-proc", "--kill-child")
    process = workload(*unshare, "sh", "-c", inside, python, SCRIPT)

    def enough():
        stacks = profctl.samples("--pid", process.pid, "--children")
        return weight(on_path(stacks, *TOP, "spin")) >= 100

    wait_until(enough, "samples in the container", 0.1)


def test_embedded_libpython(run, scratch, require):
    """The library is loaded at a random address, under a name that gives nothing away."""
    libraries = sorted(Path("/usr/lib").glob("*/libpython3.1[123].so.1.0"))
    if not libraries:
        pytest.skip("libpython is not installed")
    shutil.copy(libraries[0], scratch / "engine.so")
    (scratch / "host.c").write_text(
        "#include <dlfcn.h>\n"
        "int main(int argc, char **argv) {\n"
        f'  void *engine = dlopen("{scratch}/engine.so", RTLD_NOW | RTLD_GLOBAL);\n'
        '  return ((int (*)(int, char **))dlsym(engine, "Py_BytesMain"))(argc, argv);\n'
        "}\n"
    )
    tool(require("cc"), "-o", scratch / "host", scratch / "host.c")
    stacks = run(scratch / "host", "spin")
    assert_mostly(through(on_path(stacks, *TOP, "spin"), "main"), stacks, SHARE)


def test_command_under_a_private_daemon(build, python):
    code = "import time\ndef work():\n while time.process_time() < 1: pass\nwork()"
    options = ("--format", "folded", "--weight", "samples", "--state", "running")
    stacks = parse_folded(Profctl(build.profctl)("export", *options, "--", python, "-c", code))
    assert_mostly(on_path(stacks, "<module>", "work"), stacks, 0.5)


def test_names_are_kept_in_history(start_daemon, workload, scratch):
    flags = ("--state-dir", scratch / "state", "--freq", 999)
    first = start_daemon(*flags, config="history_window = 100ms")
    process = workload(Path(DEBIAN), SCRIPT, "spin")
    wait_until(lambda: on_path(first.profctl.samples("--pid", process.pid), *TOP, "spin"), "spin")
    process.kill()
    first.stop()
    assert on_path(start_daemon(*flags).profctl.samples("--pid", process.pid), *TOP, "spin")


@pytest.mark.parametrize("name, called", [("python3.14", "3.14"), ("python3.10", "3.10 or older")])
def test_unknown_version_stays_native_and_says_so(find_python, workload, profctl, daemon, name, called):
    process = workload(find_python(name), SCRIPT, "spin").burn(ENOUGH_S).freeze()
    stacks = profctl.samples("--pid", process.pid)
    assert not any(map(scripted, stacks))
    assert_mostly([s for s in stacks if s.user[:1] == ("_start",)], stacks, 0.9)
    reply = Client(daemon.socket).call("GetProfile", selection={"pid": process.pid})
    assert f"CPython {called} is not supported" in repr(reply)
