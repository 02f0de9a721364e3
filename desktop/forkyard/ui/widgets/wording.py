"""Messages are shared with the command line. In the window, they lose what is meant for it."""

import re

_ABOUT_A_COMMAND = re.compile(r"(?<=[.?]) [^.`\n]*`forkyard [^`\n]*`[^.`\n]*\.")
_QUOTED = re.compile(r"`([^`\n]+)`")


def for_the_window(text: str) -> str:
    return _QUOTED.sub(r"“\1”", _ABOUT_A_COMMAND.sub("", text))
