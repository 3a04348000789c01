"""Times as profctl's JSON and CSV give them."""

from datetime import datetime


def unix(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()
