"""Files that a set-up or check made or altered: left out until someone edits or commits them."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from urllib.parse import quote_from_bytes, unquote_to_bytes

from sqlalchemy import Connection, select

from forkyard.forks.events import ByproductsNoted
from forkyard.forks.freeze.caches import changes_by_itself
from forkyard.forks.git.checkout import Checkout, Difference, Index, entries_in
from forkyard.forks.tables import byproducts
from forkyard.ledger.store import Ledger


@dataclass(frozen=True)
class Byproducts:
    made: dict[str, str | None]  # With the "<mode> <blob>" that the tool left, if that is known.
    altered: list[Difference]

    def leave_out(self, index: Index) -> None:
        """Take the by-products out of an index, even if an agent's `git add -A` staged them."""
        if not self.made and not self.altered:
            return
        staged = index.entries()
        index.drop(self.made.keys() & staged)
        # A file that was edited again since is the author's, whole.
        index.put(f"{d.old}\t{d.path}" for d in self.altered if staged.get(d.path) == d.new)

    def adopted(self, checkout: Checkout, uncommitted: set[str]) -> set[str]:
        """The by-products that were edited or committed since, and so are part of the change."""
        made = {path: entry for path, entry in self.made.items() if not changes_by_itself(path)}
        if not made and not self.altered:
            return set()
        committed = entries_in(checkout.git, "HEAD")
        now = checkout.entries_on_disk(uncommitted & made.keys())
        edited = {path for path, entry in now.items() if made[path] not in (None, entry)}
        altered = {d.path for d in self.altered if committed.get(d.path) == d.new}
        return edited | altered | (made.keys() & committed)

    def without(self, paths: Collection[str]) -> "Byproducts":
        made = {path: entry for path, entry in self.made.items() if path not in paths}
        return Byproducts(made, [d for d in self.altered if d.path not in paths])


def byproducts_of(db: Connection, fork_id: str) -> Byproducts:
    rows = db.execute(select(byproducts).where(byproducts.c.fork_id == fork_id)).all()
    return Byproducts(
        {decoded_path(row.path): row.altered for row in rows if not row.original},
        [
            Difference(decoded_path(row.path), row.original, row.altered)
            for row in rows
            if row.original
        ],
    )


def note(
    ledger: Ledger,
    fork_id: str,
    *,
    made: Mapping[str, str | None] = {},
    altered: Collection[Difference] = (),
    forgotten: Collection[str] = (),
) -> None:
    if made or altered or forgotten:
        pairs = {encoded_paths([d.path])[0]: (d.old, d.new) for d in altered if d.old}
        left_as = {encoded_paths([path])[0]: entry for path, entry in made.items() if entry}
        noted = ByproductsNoted(
            made=encoded_paths(made),
            left_as=left_as,
            altered=pairs,
            forgotten=encoded_paths(forgotten),
        )
        ledger.append(noted, fork_id)


def encoded_paths(paths: Iterable[str]) -> list[str]:
    return sorted(quote_from_bytes(os.fsencode(path)) for path in paths)


def decoded_path(path: str) -> str:
    return os.fsdecode(unquote_to_bytes(path))
