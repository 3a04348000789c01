"""The form that every error of both programs has."""

import subprocess


def error_line(result: subprocess.CompletedProcess[str], status: int) -> str:
    """Checks for `status`, no output, and one line on stderr that goes on to a remedy."""
    assert result.returncode == status, f"status {result.returncode}: {result.stderr}"
    assert not result.stdout, result.stdout
    assert result.stderr.startswith(("profctl: ", "profd: ")), result.stderr
    assert result.stderr.count("\n") == 1 and "; " in result.stderr, result.stderr
    return result.stderr
