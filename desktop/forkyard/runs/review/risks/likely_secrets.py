"""Keys and passwords that a change adds. A note names the place, and never the secret."""

import re

from forkyard.runs.review.changed_files import ChangedFile

_SHAPES = {
    "a private key": r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:\s|\\n)+[\w+/=:, -]{4,}",
    "an API key": (
        r"\b(?:sk-(?:ant|proj|or|svcacct|admin)-[\w-]{20,}|sk-[A-Za-z0-9]{32,}"
        r"|[sr]k_live_[A-Za-z0-9]{16,}|AIza[\w-]{35}|SG\.[\w-]{22}\.[\w-]{43})"
    ),
    "an AWS key": r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "an access token": (
        r"\b(?:gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,}|glpat-[\w-]{20,}"
        r"|xox[abprs]-[A-Za-z0-9-]{20,}|npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{40,}|hf_[A-Za-z0-9]{34})"
        r"|hooks\.slack\.com/services/T\w+/B\w+/\w{20,}"
    ),
}
_KNOWN = {kind: re.compile(shape) for kind, shape in _SHAPES.items()}
# These two match much that is harmless, so the value must also look random.
_ASSIGNED = re.compile(
    r"(?:secret|token|passw(?:or)?d|(?:api|access|secret|private|account)[_-]?key)"
    r"""["']?[ \t]*(?::=|=>|[:=])[ \t]*["']?([\w+/=-]{20,200})(?![\w(.])""",
    re.IGNORECASE,
)
_IN_ADDRESS = re.compile(r"://[\w.-]{1,64}:([^\s@/$<{]{12,200})@")
_PLACEHOLDER = re.compile(r"example|placeholder|your[_-]|x{8}|0{12}", re.IGNORECASE)


class LikelySecrets:
    def __init__(self) -> None:
        self._old: set[str] = set()
        self._new: dict[str, str] = {}

    def read(self, file: ChangedFile) -> None:
        old, new = file.texts
        self._old.update(secrets_in(old))
        for secret, (kind, line) in secrets_in(new).items():
            self._new.setdefault(secret, f"{kind} in {file.path}:{line}")

    def added(self) -> list[str]:
        """The secrets that the change adds. One that only moved was there already."""
        return list(
            dict.fromkeys(at for secret, at in self._new.items() if secret not in self._old)
        )


def secrets_in(text: str) -> dict[str, tuple[str, int]]:
    """Each secret, with its kind and line."""
    found = [
        (m[0], kind, m.start()) for kind, shape in _KNOWN.items() for m in shape.finditer(text)
    ]
    for shape in (_ASSIGNED, _IN_ADDRESS):
        guessed = (match for match in shape.finditer(text) if _looks_random(match[1]))
        found += [(match[1], "a password or key", match.start()) for match in guessed]
    secrets: dict[str, tuple[str, int]] = {}
    for secret, kind, start in found[:100]:
        if not _PLACEHOLDER.search(secret):
            secrets.setdefault(secret, (kind, text.count("\n", 0, start) + 1))
    return secrets


def _looks_random(value: str) -> bool:
    """Names and phrases seldom go from a letter to a digit and back three times."""
    return len(re.findall(r"[A-Za-z]\d|\d[A-Za-z]", value)) >= 3 and len(set(value)) >= 10
