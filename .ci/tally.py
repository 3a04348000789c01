"""Reads CTest's JUnit files, says why tests were skipped, and counts every test case."""

import re
import sys
from collections import Counter
from xml.etree import ElementTree


def count_criterion(output: str) -> Counter[str]:
    found = re.search(r"Synthesis: .*Passing: (\d+) \| Failing: (\d+)", output)
    if not found:
        return Counter()
    return Counter(passed=int(found[1]), failed=int(found[2]), skipped=output.count("[SKIP]"))


def count_pytest(output: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for summary in re.findall(r"^\d+ \w+.* in [\d.]+s", output, re.MULTILINE)[-1:]:
        for number, outcome in re.findall(r"(\d+) (passed|failed|skipped|error)", summary):
            counts["failed" if outcome == "error" else outcome] += int(number)
    return counts


def list_skips(output: str) -> list[str]:
    """A line for each reason. pytest prints one for each test that a fixture skips."""
    reasons: Counter[str] = Counter()
    others = []
    for line in re.findall(r"^(?:SKIPPED|\[SKIP\]) .*", output, re.MULTILINE):
        if found := re.fullmatch(r"SKIPPED \[(\d+)\] \S+: (.*)", line):
            reasons[found[2]] += int(found[1])
        else:
            others.append(line)
    return [f"SKIPPED [{count}] {reason}" for reason, count in reasons.items()] + others


def main(paths: list[str]) -> int:
    total: Counter[str] = Counter()
    for path in paths:
        for program in ElementTree.parse(path).iter("testcase"):
            name, output = program.get("name"), program.findtext("system-out", "")
            counts = count_criterion(output) + count_pytest(output)
            # A crash, a leak, a time-out or a program without tests leaves no count of its own.
            if not counts["failed"] and (program.get("status") != "run" or not counts):
                counts["failed"] = 1
                print(f"{name}: FAILED as a whole")
            for line in list_skips(output) + re.findall(r"^(?:FAILED|ERROR) .*", output, re.M):
                print(f"{name}:", line.replace("../", ""))
            total += counts
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return 0 if total["passed"] and not total["failed"] else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
