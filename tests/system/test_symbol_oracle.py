"""The symbolizer against llvm-symbolizer on real code, and against a very large binary."""

import os
import sys
from pathlib import Path

import pytest
from conftest import TEST_HZ
from harness import wait_until

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "bench"))
import symbols  # noqa: E402

pytestmark = pytest.mark.skipif(
    bool(symbols.missing_tools()), reason=f"needs {', '.join(symbols.missing_tools())}"
)


def build_dir() -> Path:
    return Path(os.environ["PROFD_BUILD"])


def assert_agreement(comparison: symbols.Comparison) -> None:
    report = "\n".join(symbols.describe("profd and llvm-symbolizer", comparison))
    assert comparison.agreement >= 0.999, report
    assert sum(len(chain) > 1 for chain in comparison.ours.chains) > 1000, "too few inlined calls"


def test_libc_agrees_with_llvm() -> None:
    debug_file = symbols.libc_debug_file()
    if not debug_file:
        pytest.skip("needs libc6-dbg")
    addresses = symbols.sample_instructions(symbols.LIBC)
    assert_agreement(symbols.compare(build_dir(), symbols.LIBC, addresses, debug_file))


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cxx_program_agrees_with_llvm(compiler: str, tmp_path: Path) -> None:
    binary = symbols.build_program(compiler, tmp_path)
    assert_agreement(symbols.compare(build_dir(), binary, symbols.sample_instructions(binary)))


def test_200_mb_of_dwarf_is_read_within_the_memory_limit(tmp_path, spawn, start_daemon):
    binary = symbols.build_large_program(tmp_path)
    assert symbols.dwarf_bytes(binary) >= symbols.LARGE_DWARF_BYTES
    addresses = symbols.sample_functions(binary)[:300]
    # Compressed, it has to be held in memory, which is the harder case.
    symbols.output_of("objcopy", "--compress-debug-sections=zlib", binary)
    naming = symbols.name_with_profd(build_dir(), binary, addresses)
    # Only now, so that its losses are not those of sampling the compilers.
    profctl = start_daemon("--freq", TEST_HZ).profctl
    process = spawn(binary).burn(0.2)

    def lines():
        details = profctl.threads("--pid", process.pid, "--section", "details")
        return "'line': 1" in repr(details)

    # It goes on being sampled while the daemon's worker reads it.
    wait_until(lines, "its lines", 0.2)
    quality = profctl.report("--pid", process.freeze().pid)["quality"]
    assert (quality["lost"], quality["truncated"]) == (0, 0)
    assert "samples:" not in profctl("status") and "hurried" not in profctl("status")
    binary.unlink()

    assert naming.figures["restarts"] == 0
    assert naming.figures["peak_rss_kib"] < 512 << 10
    assert all(chain[-1].function.startswith("work") and chain[0].line for chain in naming.chains)
    assert max(map(len, naming.chains)) == 13
