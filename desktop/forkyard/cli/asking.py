"""Shows an agent's requests in the terminal, and reads the answers if someone is there."""

import threading
from collections.abc import Sequence

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.values.agents import Answer, OpenAsk, revealed
from forkyard.api.values.events import Decision
from forkyard.cli.common import is_interactive, say
from forkyard.system import terminal
from forkyard.system.errors import ForkyardError

_DECISIONS: dict[str, Decision] = {
    **dict.fromkeys(("y", "yes", "allow"), "allow"),
    **dict.fromkeys(("a", "always"), "always"),
    **dict.fromkeys(("r", "run"), "run"),
    **dict.fromkeys(("n", "no", "deny"), "deny"),
}


class Asker:
    """One request is shown at a time, so that a typed answer can mean only that one."""

    def __init__(self, core: Client, run_ids: Sequence[str], agent: str = "") -> None:
        self._core, self._run_ids, self._agent = core, run_ids, agent
        self._shown: OpenAsk | None = None
        self._reader: threading.Thread | None = None

    def announce(self) -> None:
        waiting = [
            ask
            for ask in self._core.call(api.agents.asks())
            if ask.run_id in self._run_ids or ask.agent == self._agent
        ]
        ask = waiting[0] if waiting else None
        if ask != self._shown:
            self._shown = None
            if ask:
                self._show(ask)

    def _show(self, ask: OpenAsk) -> None:
        say(f"{ask.backend or ask.agent} {ask.wish}:\n  {revealed(ask.detail)}", err=True)
        for number, option in enumerate(ask.options, 1):
            say(f"  {number}. {revealed(option)}", err=True)
        for remark in ask.remarks:
            say(f"  {revealed(remark)}", err=True)
        if is_interactive():
            # What was typed earlier must not allow something that the user has not read.
            terminal.discard_typed()
        # Before the prompt, or a quick answer would be dropped.
        self._shown = ask
        if is_interactive() and not self._reader:
            self._reader = threading.Thread(target=self._read_answers, daemon=True)
            self._reader.start()
        say(_how_to_answer(ask), err=True)

    def _read_answers(self) -> None:
        for typed in terminal.typed_lines():
            if typed and (ask := self._shown):
                try:
                    self._core.call(api.agents.answer(ask.id, _understood(ask, typed)))
                except ForkyardError as error:
                    say(str(error), err=True)


def _how_to_answer(ask: OpenAsk) -> str:
    is_question = ask.kind == "question"
    if not is_interactive():
        words = "TEXT" if is_question else "allow|run|always|deny"
        return f"It waits. Answer in the window, or with: forkyard answer {ask.id} {words}"
    if is_question:
        return "Type your answer, or a number:"
    prefix = f"A prefix may follow r or a, as in `a {revealed(ask.prefix)}`. " if ask.prefix else ""
    return f"{prefix}A reason may follow n.\nAllow? [y]es, for this [r]un, [a]lways, [n]o:"


def _understood(ask: OpenAsk, typed: str) -> Answer:
    if ask.kind == "permission":
        word, _, rest = typed.partition(" ")
        decision, rest = _DECISIONS.get(word.lower(), "text"), rest.strip()
        if decision in ("run", "always"):
            return Answer(decision, prefix=rest or None)
        # "yes, but" is no yes.
        return Answer("text" if rest and decision == "allow" else decision, rest)
    options = {str(number): option for number, option in enumerate(ask.options, 1)}
    return Answer("text", options.get(typed, typed))
