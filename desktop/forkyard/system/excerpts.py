"""The part of a failed command's output that an author needs."""

import re

_FAILED_TEST = re.compile(r"(?m)^[ \t]{0,40}(?:not ok \d|--- FAIL\b|FAIL(?:ED)?\b|✖ )")
_GAP = "[Lines are left out.]"


def failure_excerpt(output: str, limit: int) -> str:
    """Its end, and its first failed test: node's and Go's runners do not repeat that at the end."""
    if (cut := len(output) - limit) <= 0:
        return output
    if not (first := _FAILED_TEST.search(output, 0, cut)):
        return f"{_GAP}\n{output[cut:]}"
    failure = output[first.start() :][: limit // 2]
    return f"{_GAP}\n{failure}\n{_GAP}\n{output[cut + limit // 2 :]}"
