"""A change as the probes see it, and the commits that they try. No checkout is touched."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from forkyard.diffs.colour.languages import lexer_for
from forkyard.diffs.document import read_document
from forkyard.diffs.model import LINK_MODE, Comparison, Side
from forkyard.evidence.choosing import Source, harmless_edit
from forkyard.evidence.roles import Role, role_of
from forkyard.evidence.spoiling import Spoil
from forkyard.forks.git.commits import stand_in
from forkyard.forks.git.trees import with_entries, with_files_of
from forkyard.hosts.git import Git

LARGEST_FILE = 300_000
MOST_FILES = 200


class Change:
    """Reading it blocks, as does each method."""

    def __init__(self, git: Git, base: str, tree: str, commands: Sequence[str]) -> None:
        self._git, self._base, self._tree = git, base, tree
        self.sources: list[Source] = []
        self.paths: set[str] = set()  # All that a probe may write.
        self.has_source = self.is_cut_short = False
        self._modes: dict[str, str] = {}
        document = read_document(Comparison(git.folder, base, tree))
        for at, file in enumerate(document.files):
            role = role_of(file.path, is_generated=file.generated, commands=commands)
            if role == Role.KEPT or file.is_submodule:
                continue
            self.paths |= {file.old.path, file.path}
            is_text = document.edits[at] and file.new.blob and file.new.mode != LINK_MODE
            lexer = lexer_for(file.path) if role == Role.CODE and is_text else None
            too_large = max(file.old.size, file.new.size) > LARGEST_FILE
            if not lexer or too_large or len(self.sources) >= MOST_FILES:
                self.has_source |= role != Role.COMPANION
                self.is_cut_short |= bool(lexer)
                continue
            old, new = (
                document.text(at, side).content.decode(errors="surrogateescape") for side in Side
            )
            self.sources.append(source := Source(file.path, lexer, old, new, document.edits[at]))
            self.has_source |= not source.changes_only_its_tests
            self._modes[file.path] = file.new.mode

    def untouched(self) -> str:
        return stand_in(self._git, self._tree, self._base)

    def harmlessly_edited(self) -> str:
        edits = ((source, harmless_edit(source)) for source in self.sources)
        return self.spoiled((source, spoil) for source, spoil in edits if spoil)

    def put_back(self) -> str:
        tree = with_files_of(self._git, self._tree, self._base, self.paths)
        return stand_in(self._git, tree, self._base)

    def spoiled(self, spoils: Iterable[tuple[Source, Spoil]]) -> str:
        entries = {}
        ordered = sorted(spoils, key=lambda each: each[0].path)
        for source, group in groupby(ordered, lambda each: each[0]):
            content = source.spoiled(spoil for _, spoil in group).encode(errors="surrogateescape")
            blob = self._git.text("hash-object", "-w", "--no-filters", "--stdin", stdin=content)
            entries[source.path] = f"{self._modes[source.path]} {blob}"
        return stand_in(self._git, with_entries(self._git, self._tree, entries), self._base)
