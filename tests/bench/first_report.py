"""How long the first report on a g++ run takes, when no name has been looked up yet."""

from statistics import median

from harness import Daemon, Processes
from harness.programs import gxx_command
from perf import Perf
from scenario import FREQUENCY_HZ, Row, Settings, table, time_ms


def measure_profd(settings: Settings) -> float:
    with Daemon(settings.build, "--freq", FREQUENCY_HZ) as daemon, Processes() as spawn:
        compiler = spawn(*gxx_command())
        assert compiler.wait() == 0, "g++ failed"
        return time_ms(lambda: daemon.profctl("report", "--pid", compiler.pid, "--children"))


def measure_perf() -> float:
    perf = Perf()
    with Processes() as spawn:
        perf.record(spawn, gxx_command())
    return time_ms(perf.report)


def run(settings: Settings) -> list[str]:
    ours = median(measure_profd(settings) for _ in range(settings.runs))
    theirs = median(measure_perf() for _ in range(settings.runs))
    row = Row(f"  first report, median of {settings.runs}", "ms", ours, theirs, below=1000)
    return table(f"g++ -O2 on <regex>, at {FREQUENCY_HZ} Hz", [row])
