"""Makes a program's words fit to paste in public."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from forkyard.system.text import printable

_HIDDEN = "[hidden]"
_LONGEST = 500
_SECRET_NAME = re.compile(r"(?i)key|token|secret|passw|credential|auth|header|cookie")
_SHAPES = re.compile(
    r"""(?ix)
    (?<=://) [^/\s@]+ (?=@)  # A sign-in in an address.
    | (?<=[\w/]\?) \S+=\S*  # A query.
    | [\w.+-]+ @ [\w-]+ (\.[\w-]+)* \.[a-z]{2,}\b
    | \b (sk-|AIza|ya29\.|eyJ|gh[pousr]_|AKIA|ASIA) [\w.*/+=-]+
    | (?<=bearer\ ) \S+
    """
)
_NAMED = re.compile(r"""(?i)((key|token|secret|password|provided)["']?\s*[:=]\s*)\S+""")
_LONG_WORD = re.compile(r"[A-Za-z0-9]{16,}")


class Redactor:
    def __init__(self, environments: Iterable[Mapping[str, str]], trial: Path) -> None:
        variables = (pair for environment in environments for pair in environment.items())
        values = (value for name, value in variables if _SECRET_NAME.search(name))
        # A value may be a list of headers, of which a server repeats one.
        secrets = {part for value in values for part in (value, *value.split()) if len(part) > 5}
        self._replaced = dict.fromkeys(sorted(secrets, key=len, reverse=True), _HIDDEN)
        self._replaced[str(trial)] = "[trial]"
        if Path.home().name:
            self._replaced[str(Path.home())] = "~"

    def __call__(self, text: str) -> str:
        for known, stand_in in self._replaced.items():
            text = text.replace(known, stand_in)
        text = _NAMED.sub(rf"\1{_HIDDEN}", _SHAPES.sub(_HIDDEN, text))
        text = _LONG_WORD.sub(lambda word: word[0] if word[0].isalpha() else _HIDDEN, text)
        text = " ".join(printable(text).split())
        return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"
