"""Files that the set-up or a check made or altered. They are no part of a fork's change."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from urllib.parse import quote_from_bytes, unquote_to_bytes

from sqlalchemy import Connection, select

from forkyard.forks.events import ByproductsNoted
from forkyard.forks.git.checkout import Difference, Index
from forkyard.forks.tables import byproducts
from forkyard.ledger.store import Ledger


@dataclass(frozen=True)
class Byproducts:
    made: set[str]
    altered: list[Difference]

    def leave_out(self, index: Index) -> None:
        """Take them out of an index, even if an agent's `git add -A` swept them up."""
        if not self.made and not self.altered:
            return
        lines = (line.split("\t", 1) for line in index.fields("ls-files", "-z", "--stage"))
        staged = {path: entry.rpartition(" ")[0] for entry, path in lines}
        index.drop(self.made.intersection(staged))
        # A file that was edited again since is the author's, whole.
        index.put(f"{d.old}\t{d.path}" for d in self.altered if staged.get(d.path) == d.new)


def byproducts_of(db: Connection, fork_id: str) -> Byproducts:
    rows = db.execute(select(byproducts).where(byproducts.c.fork_id == fork_id)).all()
    return Byproducts(
        {_decoded(row.path) for row in rows if not row.original},
        [Difference(_decoded(row.path), row.original, row.altered) for row in rows if row.original],
    )


def note(
    ledger: Ledger,
    fork_id: str,
    *,
    made: Collection[str] = (),
    altered: Collection[Difference] = (),
    forgotten: Collection[str] = (),
) -> None:
    if made or altered or forgotten:
        pairs = {_encoded([d.path])[0]: (d.old, d.new) for d in altered if d.old}
        noted = ByproductsNoted(made=_encoded(made), altered=pairs, forgotten=_encoded(forgotten))
        ledger.append(noted, fork_id)


def _encoded(paths: Iterable[str]) -> list[str]:
    return sorted(quote_from_bytes(os.fsencode(path)) for path in paths)


def _decoded(path: str) -> str:
    return os.fsdecode(unquote_to_bytes(path))
