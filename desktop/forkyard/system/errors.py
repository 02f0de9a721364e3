"""Errors whose message is written for the user: what happened, and what to do."""

from collections.abc import Collection, Sequence
from enum import Enum


class Remedy(Enum):
    """A way on from an error: a button in the window, a flag or a command in a terminal."""

    INCLUDE_EDITS = "Include my edits", "To include them: `forkyard include-edits`."
    IGNORE_EDITS = "Leave them out", "To go on without them, add --ignore-edits."
    FIX = "Fix and merge", "To have its author fix that and then merge, add --fix."
    PUSH_THOSE_TOO = "Push those too", "Push them first, or add --with-unpushed to send them along."
    NAME_TARGET = "Choose a target", "Name the target with --into."
    RAISE_BUDGET = "Raise the budget…", "Give it more with --budget, or raise budget_usd."
    TRUST = "Read and trust…", "Read them, then run again with --trust."

    def __init__(self, button: str, hint: str) -> None:
        self.button, self.hint = button, hint


class ForkyardError(Exception):
    """Something was refused or failed. The command line exits with `exit_status`."""

    exit_status = 1
    remedies: Sequence[Remedy] = ()

    def __init__(self, *args: object, remedies: Sequence[Remedy] = ()) -> None:
        super().__init__(*args)
        self.remedies = remedies


class BadInputError(ForkyardError):
    """Bad arguments or settings."""

    exit_status = 2


def remedies_of(error: object) -> Sequence[Remedy]:
    return error.remedies if isinstance(error, ForkyardError) else ()


def explain(error: BaseException, *, buttons: Collection[Remedy] = ()) -> str:
    """Describe any error, without a traceback. A remedy that has no button is put in words."""
    if isinstance(error, ForkyardError):
        hints = " ".join(remedy.hint for remedy in error.remedies if remedy not in buttons)
        gap = "\n" if "\n" in str(error) else " "
        return f"{error}{gap}{hints}" if hints else str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return f"Unexpected {type(error).__name__}: {error}"
