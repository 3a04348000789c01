"""profd's names beside llvm-symbolizer's: how far they agree, and what each takes."""

import collections
import dataclasses
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import IO

N_ADDRESSES = 10_000
LARGE_DWARF_BYTES = 200 << 20
LIBC = Path("/usr/lib/x86_64-linux-gnu/libc.so.6")
PROGRAM = Path(__file__).resolve().parents[1] / "unit/symbolizer/fixtures/containers.cpp"
TOOLS = ("llvm-symbolizer", "gcc", "g++", "clang++", "objdump", "objcopy", "readelf", "c++filt")


@dataclasses.dataclass(frozen=True)
class Frame:
    function: str  # empty when unknown, as is the file
    file: str
    line: int


@dataclasses.dataclass
class Naming:
    chains: list[list[Frame]]  # one for each address, innermost frame first
    figures: dict[str, int]


@dataclasses.dataclass
class Comparison:
    ours: Naming
    theirs: Naming
    differences: dict[str, list[int]]  # addresses, by reason

    @property
    def agreement(self) -> float:
        return 1 - sum(map(len, self.differences.values())) / len(self.ours.chains)


def output_of(*command: str | Path, stdin: str = "") -> str:
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=True).stdout


def missing_tools() -> list[str]:
    return [tool for tool in TOOLS if not shutil.which(tool)]


def libc_debug_file() -> Path | None:
    build_id = output_of("readelf", "-n", LIBC).split("Build ID: ")[1].split()[0]
    path = Path(f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    return path if path.exists() else None


def build_program(compiler: str, directory: Path) -> Path:
    binary = directory / f"containers-{compiler}"
    output_of(compiler, "-std=c++17", "-O2", "-g", PROGRAM, "-o", binary)
    return binary


def build_large_program(directory: Path) -> Path:
    """Links one object, whose symbols are all local, as many times as it takes."""
    source = ["static volatile int sink;", "static inline void step0(int x) { sink = x; }"]
    source += [
        f"static inline __attribute__((always_inline)) void step{i}(int x)"
        f" {{ int y = x + sink; step{i - 1}(y); }}"
        for i in range(1, 12)
    ]
    source += [
        f"__attribute__((used)) static void work{i}(int x) {{ step11(x + {i}); }}"
        for i in range(400)
    ]
    unit, binary = directory / "unit.o", directory / "large"
    output_of("gcc", "-O1", "-g", "-c", "-xc", "-", "-o", unit, stdin="\n".join(source))
    copies = [unit] * (LARGE_DWARF_BYTES * 21 // 20 // dwarf_bytes(unit))
    main = "int main(void) { for (volatile int i = 0;; i ^= 1); }"
    output_of("gcc", "-g", *copies, "-xc", "-", "-o", binary, stdin=main)
    return binary


def sections(binary: Path) -> dict[str, range]:
    rows = re.findall(r"\] (\S+) +\S+ +(\w{16}) \w+ (\w+)", output_of("readelf", "-SW", binary))
    return {name: range(int(at, 16), int(at, 16) + int(size, 16)) for name, at, size in rows}


def dwarf_bytes(binary: Path) -> int:
    return sum(len(span) for name, span in sections(binary).items() if name.startswith(".debug_"))


def function_symbols(binary: Path) -> list[tuple[range, str]]:
    listing = output_of("readelf", "-sW", binary)
    rows = re.findall(r": (\w+) +(\w+) I?FUNC +\w+ +\w+ +\d+ (\S+)", listing)
    return [(range(int(at, 16), int(at, 16) + int(size, 0)), name) for at, size, name in rows]


def sample_instructions(binary: Path) -> list[int]:
    """Padding is left out: no sample falls there, and it belongs to no function."""
    listing = output_of("objdump", "-d", "-j", ".text", "--no-show-raw-insn", binary)
    addresses = [
        int(address, 16)
        for address, text in re.findall(r"^ +([0-9a-f]+):\t(.*)", listing, re.MULTILINE)
        if not re.search(r"\bnop|int3|xchg +%ax,%ax", text)
    ]
    return random.Random(1).sample(addresses, N_ADDRESSES)


def sample_functions(binary: Path) -> list[int]:
    spans = [span for span, _ in function_symbols(binary) if span]
    generator = random.Random(1)
    return [generator.choice(span) for span in generator.sample(spans, N_ADDRESSES)]


def as_input(addresses: list[int]) -> str:
    return "".join(f"{address:#x}\n" for address in addresses)


def name_with_profd(build: Path, binary: Path, addresses: list[int]) -> Naming:
    result = subprocess.run(
        [build / "tests/symbolize", binary],
        input=as_input(addresses),
        capture_output=True,
        text=True,
        check=True,
    )
    chains = [
        [
            Frame(function.replace("??", ""), file.replace("??", ""), int(line))
            for function, file, line in re.findall(r"(.+)\n(.+):(\d+)", block)
        ]
        for block in result.stdout.strip().split("\n\n")
    ]
    figures = {key: int(value) for key, value in map(str.split, result.stderr.splitlines())}
    return Naming(chains, figures)


def name_with_llvm(binary: Path, addresses: list[int]) -> Naming:
    """Times two passes over the addresses in one process, the first with its start."""
    figures = {}
    start_ns = time.monotonic_ns()
    command = ("llvm-symbolizer", f"--obj={binary}")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        for key in ("cold_us", "warm_us"):
            feeder = threading.Thread(target=feed, args=(process.stdin, as_input(addresses)))
            feeder.start()
            for _ in addresses:
                while process.stdout.readline().strip():
                    pass
            feeder.join()
            figures[key] = (time.monotonic_ns() - start_ns) // 1000
            start_ns = time.monotonic_ns()
    return Naming(llvm_chains(binary, addresses, "linkage"), figures)


def feed(pipe: IO[bytes], text: str) -> None:
    pipe.write(text.encode())
    pipe.flush()


def llvm_chains(binary: Path, addresses: list[int], functions: str) -> list[list[Frame]]:
    options = ("--no-demangle", "--output-style=JSON", f"--functions={functions}")
    records = output_of("llvm-symbolizer", f"--obj={binary}", *options, stdin=as_input(addresses))
    return [
        [Frame(frame["FunctionName"], frame["FileName"], frame["Line"]) for frame in chain]
        for chain in (json.loads(record)["Symbol"] for record in records.splitlines())
    ]


def undecorated(symbol: str) -> str:
    return re.split(r"[@.]", symbol.removeprefix("__GI_"))[0]


class Spellings:
    """Tells whether two names are of one function, without asking profd."""

    def __init__(self, symbols: list[tuple[range, str]], mentioned: set[str]) -> None:
        self.aliases: dict[str, set[str]] = collections.defaultdict(set)
        by_address = collections.defaultdict(set)
        for span, name in symbols:
            by_address[span.start].add(undecorated(name))
        for names in by_address.values():
            for name in names:
                self.aliases[name] |= names
        known = sorted(set(self.aliases) | set(map(undecorated, mentioned)))
        demangled = output_of("c++filt", "-p", "-i", stdin="\n".join(known) + "\n").splitlines()
        self.demangled = dict(zip(known, (re.sub(r"\[abi:\w+\]", "", d) for d in demangled)))

    def match(self, ours: str, theirs: str) -> bool:
        if not ours or not theirs:
            return ours == theirs
        pattern = re.escape(ours).replace(r"<\.\.\.>", "<.*>")
        symbol = undecorated(theirs)
        if any(re.fullmatch(pattern, self.demangled[s]) for s in {symbol} | self.aliases[symbol]):
            return True
        # Where DWARF has no mangled name, llvm-symbolizer leaves out the enclosing scopes.
        starts = (scope.end() for scope in re.finditer("::", pattern))
        return any(re.fullmatch(pattern[start:], theirs) for start in starts)


def same_line(ours: Frame, theirs: Frame) -> bool:
    """Where there is no line, llvm-symbolizer may still take a file from the symbol table."""
    same_file = Path(ours.file).name == Path(theirs.file).name
    return ours.line == theirs.line and (same_file or not ours.line)


def explain(ours: list[Frame], theirs: list[Frame], names_agree: bool) -> str | None:
    """Why two chains differ, or None if they do not."""
    if len(ours) != len(theirs):
        return "inline chains of different lengths"
    if not names_agree:
        return "different functions"
    return None if all(map(same_line, ours, theirs)) else "different lines"


def compare(
    build: Path, binary: Path, addresses: list[int], debug_file: Path | None = None
) -> Comparison:
    ours = name_with_profd(build, binary, addresses)
    # llvm-symbolizer finds a debug file by itself, but then does not read its symbol table.
    binary = debug_file or binary
    theirs = name_with_llvm(binary, addresses)
    # glibc renames functions in assembly; the name in the source is as right as the linker's.
    short = llvm_chains(binary, addresses, "short")
    mentioned = {frame.function for chain in theirs.chains + short for frame in chain}
    spellings = Spellings(function_symbols(binary), mentioned)
    assert len(ours.chains) == len(theirs.chains) == len(addresses)
    differences = collections.defaultdict(list)
    for address, our, their, source in zip(addresses, ours.chains, theirs.chains, short):
        names_agree = all(
            spellings.match(a.function, b.function)
            or (not b.function.startswith("_Z") and spellings.match(a.function, c.function))
            for a, b, c in zip(our, their, source)
        )
        if reason := explain(our, their, names_agree):
            differences[reason].append(address)
    return Comparison(ours, theirs, dict(differences))


def describe(title: str, comparison: Comparison) -> list[str]:
    ours, theirs = comparison.ours.figures, comparison.theirs.figures
    return [
        f"{title}: {comparison.agreement:.2%} of {len(comparison.ours.chains)} addresses agree",
        f"  profd            cold {ours['cold_us'] / 1000:7.1f} ms"
        f"  warm {ours['warm_us'] / 1000:7.1f} ms"
        f"  worker's peak RSS {ours['peak_rss_kib'] / 1024:.0f} MB",
        f"  llvm-symbolizer  cold {theirs['cold_us'] / 1000:7.1f} ms"
        f"  warm {theirs['warm_us'] / 1000:7.1f} ms",
    ] + [
        f"  {len(addresses)} differ, such as {addresses[0]:#x}: {reason}"
        for reason, addresses in comparison.differences.items()
    ]


def run(build: Path) -> list[str]:
    if missing := missing_tools():
        return [f"symbols: skipped, for want of {', '.join(missing)}"]
    if debug_file := libc_debug_file():
        lines = describe("libc", compare(build, LIBC, sample_instructions(LIBC), debug_file))
    else:
        lines = ["libc: skipped, for want of libc6-dbg"]
    with tempfile.TemporaryDirectory() as directory:
        for compiler in ("g++", "clang++"):
            binary = build_program(compiler, Path(directory))
            lines += describe(compiler, compare(build, binary, sample_instructions(binary)))
        binary = build_large_program(Path(directory))
        title = f"{dwarf_bytes(binary) >> 20} MB of DWARF"
        lines += describe(title, compare(build, binary, sample_functions(binary)))
    return lines


if __name__ == "__main__":
    print("\n".join(run(Path(sys.argv[1]))))
