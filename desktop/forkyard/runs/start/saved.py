"""Prompts that the user keeps by name, with their options, for every project."""

from typing import ClassVar

from sqlalchemy import Column, Connection, Text, delete, insert, select

from forkyard.ledger.envelope import USER, Envelope
from forkyard.ledger.events import Event, Record
from forkyard.ledger.schema import projected_table
from forkyard.ledger.store import Ledger
from forkyard.runs.start.request import check_prompt
from forkyard.settings.schema import Permissions
from forkyard.system.errors import BadInputError
from forkyard.system.text import listing

NAME_LIMIT = 80
saved_prompts = projected_table(
    "saved_prompts",
    Column("name", Text, primary_key=True),
    Column("prompt", Text, nullable=False),  # A SavedPrompt.
)


class Options(Record):
    """The fields of a Request that mean the same in another project."""

    author: str | None = None
    model: str | None = None
    effort: str | None = None
    reviewer: str | None = None
    plan_first: bool = False
    attempts: int | None = None
    permissions: Permissions | None = None
    provider: str | None = None
    host: str | None = None


class SavedPrompt(Record):
    name: str
    text: str
    options: Options = Options()


class PromptEvent(Event):
    """The subject is the prompt's name."""


class PromptForgotten(PromptEvent):
    kind: ClassVar[str] = "prompt.forgotten"

    def project(self, db: Connection, envelope: Envelope) -> None:
        db.execute(delete(saved_prompts).where(saved_prompts.c.name == envelope.subject))


class PromptSaved(PromptEvent):
    """It replaces any of that name."""

    kind: ClassVar[str] = "prompt.saved"
    prompt: SavedPrompt

    def project(self, db: Connection, envelope: Envelope) -> None:
        PromptForgotten().project(db, envelope)
        row = {"name": envelope.subject, "prompt": self.prompt.model_dump_json()}
        db.execute(insert(saved_prompts), row)


def list_prompts(db: Connection) -> list[SavedPrompt]:
    found = map(SavedPrompt.model_validate_json, db.scalars(select(saved_prompts.c.prompt)))
    return sorted(found, key=lambda each: each.name.casefold())


def get_prompt(db: Connection, name: str) -> SavedPrompt:
    known = {each.name: each for each in list_prompts(db)}
    if name not in known:
        others = f"Saved: {listing(list(known))}." if known else "None is saved yet."
        raise BadInputError(f'There is no saved prompt "{name}". {others}')
    return known[name]


def save_prompt(ledger: Ledger, prompt: SavedPrompt) -> None:
    check_prompt(prompt.text)
    if not (0 < len(name := prompt.name.strip()) <= NAME_LIMIT and name.isprintable()):
        raise BadInputError(f"A prompt's name must be one line of 1 to {NAME_LIMIT} characters.")
    saved = PromptSaved(prompt=prompt.model_copy(update={"name": name}))
    ledger.append(saved, name, actor=USER, durable=True)


def delete_prompt(ledger: Ledger, name: str) -> None:
    with ledger.write(durable=True) as tx:
        tx.append(PromptForgotten(), get_prompt(tx.db, name).name, actor=USER)
