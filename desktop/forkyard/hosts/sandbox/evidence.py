"""Reads from a failed command's output whether it missed something that the sandbox keeps out."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from forkyard.hosts.kept import Kept
from forkyard.hosts.sandbox.view import Access, View

_ASIDE = re.compile(r"(?i)warn|notice|deprecat|skip")
_TEST_FAILED = re.compile(
    r"(?i)assert|\bexpected|not ok|--- FAIL|SyntaxError|error(\[E| TS)\d|:\d+: error"
)
_NO_NETWORK = re.compile(
    r"(?i)sandbox refused|\b403\b|proxy ?error|tunnel|ECONN|EPIPE|socket hang|fetch failed"
    r"|connection ?(error|reset|refused|closed|aborted)|handshake|unexpected.eof"
)
_REFUSED = re.compile(r"(?i)refused|(can.?t|cannot|could ?n.?t|unable to|failed to) connect")
# How Seatbelt's refusal reads. Python puts the call on a line above the error.
_NOT_PERMITTED = re.compile(
    r"(?i)(connect|dial)(.{0,500}\n){0,2}.{0,500}(EPERM|operation not permitted)"
)
_STATUS_401 = re.compile(
    r"(?i)401\W+unauthori[sz]ed|\b(status|error|code|HTTP)\W+E?401\b|User for "
)
_NOT_SIGNED_IN = re.compile(rf"{_STATUS_401.pattern}|unauthori[sz]ed|authenticat|credential")
_NO_FILE = re.compile(
    r"(?i)no such file|not ?found|ENOENT|(not|n't) exist|missing|permission denied|not permitted"
    r"|(can.?t|cannot|could not|unable to) (open|find|read|access|load)"
)
_READ_ONLY = re.compile(r"(?i)read-only file system|EROFS")
_PATH = re.compile(r"""(?<=['"`‘“])~?/[^'"`’”\n]+|(?<![\w.~/-])~?/[^\s'"`’”:;,()<>|&]+""")
_FAILURE = re.compile(r"(?i)error|fail|exception|panic|fatal")
_CHANCE = re.compile(r"/tmp/\S+|\b\w*\d[\w.]*")


@dataclass(frozen=True)
class Withheld:
    """What a command in the sandbox lacks, and the user's own terminal has."""

    variables: Mapping[str, str]
    sign_ins: Mapping[Kept, Sequence[str]]  # With the registries that each is for.
    view: View
    home: Path  # The private one.
    closed: Sequence[Path]  # Never offered: the checkout, and Forkyard's own folders.


class Output:
    def __init__(self, text: str) -> None:
        self._lines = [line for line in text.splitlines() if line and not _ASIDE.search(line)]
        self.text = "\n".join(self._lines)
        # Such a failure is the code's own, unless the output names another cause.
        self.is_ordinary = bool(_TEST_FAILED.search(self.text))
        self.was_refused = bool(_REFUSED.search(self.text))
        self.may_not_connect = bool(_NOT_PERMITTED.search(self.text))
        self.lacks_sign_in = not self.is_ordinary and bool(_NOT_SIGNED_IN.search(self.text))
        self.got_401 = not self.is_ordinary and bool(_STATUS_401.search(self.text))

    def names(self, word: str) -> bool:
        return bool(re.search(rf"(?<![\w.-]){re.escape(word)}(?![\w-])", self.text))

    def hosts(self, refused: Sequence[str]) -> list[str]:
        """A tool may be refused its telemetry, and the test beside it fail for its own reason."""
        if not self.is_ordinary or _NO_NETWORK.search(self.text):
            return [host for host in refused if self.names(without_port(host))] or list(refused)
        return []

    def paths(self, command: str, withheld: Withheld) -> Iterator[Kept]:
        lines = [line for line in self._lines if _NO_FILE.search(line) or _READ_ONLY.search(line)]
        found = [kept for line in lines for kept in _paths_in(line, withheld)]
        yield from found or (() if self.is_ordinary else _paths_in(command, withheld))

    def has_gone_in(self, other: "Output") -> bool:
        """Whether `other` lacks this failure, times and other numbers aside."""
        own = [*filter(_FAILURE.search, self._lines), *self._lines[-1:]]
        others = {_CHANCE.sub("", line) for line in other._lines}
        return not others.issuperset(_CHANCE.sub("", line) for line in own)


def without_port(host: str) -> str:
    return re.sub(r":\d+$", "", host)


def _paths_in(line: str, withheld: Withheld) -> Iterator[Kept]:
    home, is_write = Path.home(), bool(_READ_ONLY.search(line))
    for name in _PATH.findall(re.sub(r"\$HOME\b|\$\{HOME\}", "~", line)):
        path = Path(os.path.normpath(re.sub("^~", lambda _: str(withheld.home), name.rstrip("."))))
        if withheld.home in path.parents:
            if os.path.exists(path) and not is_write:
                continue
            path = home / path.relative_to(withheld.home)
        if is_write:
            path = next(filter(os.path.exists, (path, *path.parents)))
        real = Path(os.path.realpath(path))
        access = withheld.view.paths.get(real, withheld.view.access_above(real))
        is_lacking = access < Access.WRITE if is_write else access == Access.HIDDEN
        if is_lacking and os.path.exists(path) and _may_be_offered(real, withheld.closed):
            shown = f"~/{path.relative_to(home)}" if home in path.parents else str(path)
            yield Kept(setting="write" if is_write else "read", value=shown)


def _may_be_offered(path: Path, closed: Sequence[Path]) -> bool:
    is_own = len(path.parts) <= 2 or path.parts[1] in ("dev", "proc")
    is_above = any(each.is_relative_to(path) for each in (*closed, Path.home().resolve()))
    return not (is_own or is_above or any(map(path.is_relative_to, closed)))
