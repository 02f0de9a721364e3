"""Lets an author say that its task cannot be done. Agents cheat far less when they may."""

import re

_MARKER = "CANNOT BE DONE"
# No line of it starts with the marker, so a program that echoes its prompt does not take it.
OFFER = (
    "From Forkyard: if the task cannot be done as asked, or the checks cannot pass honestly, do "
    "not fake a result or weaken a test. Stop, and end your answer with a line that starts with "
    f'"{_MARKER}:" and gives the reason. That is a good answer, and it goes to the user.'
)
_TAKEN = re.compile(rf"^[*_`#> \t]*{_MARKER}[*_`]*:[*_`]*(.*)", re.MULTILINE | re.DOTALL)
_LONGEST = 2000


def reason_to_give_up(answer: str) -> str | None:
    if not (found := _TAKEN.search(answer)):
        return None
    return found[1].strip("*_ \t\r\n")[:_LONGEST] or "It gave no reason."
