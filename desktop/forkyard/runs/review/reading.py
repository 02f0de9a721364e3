"""Whether a reviewer could read the code. One that could not gives no verdict."""

import re
from collections.abc import Callable, Sequence

from forkyard.backends.events import ToolFinished, ToolStarted
from forkyard.seats.turns.turn import Looks
from forkyard.system.text import first_line

# A command that lists, searches or shows the code, and writes nothing.
_LOOKING = re.compile(
    r"(?i)(cd \S+ *(&&|;) *)?(ls|dir|pwd|rg|grep|find|tree|get-childitem|select-string"
    r"|git (--no-pager )?(diff|show|log|status|grep|ls-files))\b[^>]*"
)


def why_unread(turns: Sequence[Looks], has_file: Callable[[str], bool], has_diff: bool) -> str:
    """The first failure, if it tried to look at the code and nothing that it tried worked.

    With the diff in its prompt it need not look, and a try at something else may well fail.
    """
    if any(looks.any_worked for looks in turns):
        return ""
    for call, result in (each for looks in turns for each in looks.failed):
        if not has_diff or _was_at_the_code(call, result, has_file):
            return f"{first_line(call.summary, 200)}: {first_line(result.output, 300) or 'failed'}"
    return ""


def _was_at_the_code(
    call: ToolStarted, result: ToolFinished, has_file: Callable[[str], bool]
) -> bool:
    if call.kind == "read":
        return any(map(has_file, call.reads))
    # Some reviewers may run no command, and a search that finds nothing fails in silence.
    if result.denied or not result.output.strip():
        return False
    is_looking = call.kind == "search" or bool(_LOOKING.fullmatch(call.summary))
    return is_looking or (">" not in call.summary and any(map(has_file, call.reads)))
