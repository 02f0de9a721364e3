"""What happens to a fork. The subject is its id."""

from typing import ClassVar

from pydantic import Field
from sqlalchemy import Connection, bindparam, delete, insert, select, update

from forkyard.forks.tables import byproducts, conflicts, forks, snapshots
from forkyard.ledger.envelope import Envelope
from forkyard.ledger.events import Event, Record


def _change(db: Connection, envelope: Envelope, **values: object) -> None:
    db.execute(update(forks).where(forks.c.id == envelope.subject).values(values))


class ForkEvent(Event):
    """Anything that happens to a fork."""


class _FieldsChanged(ForkEvent):
    """An event whose fields are the fork's new column values."""

    def project(self, db: Connection, envelope: Envelope) -> None:
        _change(db, envelope, **self.model_dump())


class ForkCreated(ForkEvent):
    kind: ClassVar[str] = "fork.created"
    name: str
    project_id: str
    provider: str
    path: str
    host: str | None = None
    owner: str | None = None
    run_id: str | None = None
    base_commit: str
    dirty_commit: str | None = None
    branch: str
    source_branch: str | None = None
    source_commit: str
    warnings: tuple[str, ...] = ()
    port: int
    session_id: str | None = None
    is_scratch: bool = False
    is_sandboxed: bool = False

    def project(self, db: Connection, envelope: Envelope) -> None:
        row = {"id": envelope.subject, "seq": envelope.seq, "created_at": envelope.at}
        db.execute(insert(forks).values(**row, **self.model_dump(), status="active"))


class ForkAssigned(_FieldsChanged):
    kind: ClassVar[str] = "fork.assigned"
    owner: str | None
    run_id: str | None


class SandboxChanged(_FieldsChanged):
    """A run with other permissions has taken the fork over."""

    kind: ClassVar[str] = "fork.sandbox_changed"
    is_sandboxed: bool


class SecretsWithheld(ForkEvent):
    """The fork has a stranger's code, so no set-up brings the files of `fork.copy`."""

    kind: ClassVar[str] = "fork.secrets_withheld"


class RestChanged(_FieldsChanged):
    kind: ClassVar[str] = "fork.rest_changed"
    is_resting: bool


class FilesCopied(_FieldsChanged):
    """The checkout's uncommitted files became part of the fork's change."""

    kind: ClassVar[str] = "fork.files_copied"
    dirty_commit: str


class SpareTaken(ForkEvent):
    kind: ClassVar[str] = "fork.spare_taken"
    name: str
    owner: str | None
    run_id: str
    source_branch: str | None

    def project(self, db: Connection, envelope: Envelope) -> None:
        now = {"is_scratch": False, "seq": envelope.seq, "created_at": envelope.at}
        _change(db, envelope, **self.model_dump(), **now)


class ForkDeleted(ForkEvent):
    """A removed fork is forgotten, with its snapshots."""

    kind: ClassVar[str] = "fork.deleted"

    def project(self, db: Connection, envelope: Envelope) -> None:
        for key in (forks.c.id, snapshots.c.fork_id, byproducts.c.fork_id):
            db.execute(delete(key.table).where(key == envelope.subject))


class SetupReached(ForkEvent):
    """A set-up on the user's own commit used this host. The subject is the project."""

    kind: ClassVar[str] = "fork.setup_reached"
    host: str


class ForkWarned(ForkEvent):
    kind: ClassVar[str] = "fork.warned"
    warnings: list[str]

    def project(self, db: Connection, envelope: Envelope) -> None:
        known = db.scalar(select(forks.c.warnings).where(forks.c.id == envelope.subject)) or []
        _change(db, envelope, warnings=list(dict.fromkeys([*known, *self.warnings])))


class PortChanged(_FieldsChanged):
    kind: ClassVar[str] = "fork.port_changed"
    port: int


class SetupStarted(ForkEvent):
    kind: ClassVar[str] = "fork.setup_started"
    tree_before_setup: str
    ignored: list[str] | None = None  # What was there before its command; percent-encoded.

    def project(self, db: Connection, envelope: Envelope) -> None:
        _change(db, envelope, tree_before_setup=self.tree_before_setup)


class SetupEnded(ForkEvent):
    """What a set-up was made from, and what it made."""

    kind: ClassVar[str] = "fork.setup_ended"
    succeeded: bool
    tree: str | None = None
    recipe: str | None = None  # A digest of its command and of the copied files.
    made: list[str] = Field(default=[])  # Ignored files and folders, percent-encoded.
    ended_ns: int = 0
    first_ns: int = 0  # When the fork's first good set-up ended.

    def project(self, db: Connection, envelope: Envelope) -> None:
        _change(db, envelope, is_set_up=self.succeeded, tree_before_setup=None)


class ByproductsNoted(ForkEvent):
    """Paths are percent-encoded. `altered` gives a file's entry before and after."""

    kind: ClassVar[str] = "fork.byproducts_noted"
    made: list[str]
    left_as: dict[str, str] = Field(default={})  # The entries of those that were made.
    altered: dict[str, tuple[str, str | None]]
    forgotten: list[str]

    def project(self, db: Connection, envelope: Envelope) -> None:
        entries = {path: (None, self.left_as.get(path)) for path in self.made} | self.altered
        rows = [
            {"fork_id": envelope.subject, "path": path, "original": original, "altered": altered}
            for path, (original, altered) in entries.items()
        ]
        if rows:
            db.execute(insert(byproducts).prefix_with("OR REPLACE"), rows)
        if self.forgotten:
            one = byproducts.c.fork_id == envelope.subject, byproducts.c.path == bindparam("name")
            db.execute(delete(byproducts).where(*one), [{"name": name} for name in self.forgotten])


class IgnoredFilesMade(_FieldsChanged):
    """All the ignored files that authors have made in the fork, percent-encoded."""

    kind: ClassVar[str] = "fork.ignored_files_made"
    made_ignored: list[str]


class ForkFrozen(ForkEvent):
    kind: ClassVar[str] = "fork.frozen"
    tree: str

    def project(self, db: Connection, envelope: Envelope) -> None:
        _change(db, envelope, frozen_tree=self.tree, snapshot_is_latest=False, saved_at=envelope.at)


class ForkUpdated(_FieldsChanged):
    kind: ClassVar[str] = "fork.updated"
    base_commit: str


class ForkMerged(_FieldsChanged):
    kind: ClassVar[str] = "fork.merged"
    merged_commit: str
    merged_tree: str
    merged_into: str
    reviewed_commit: str | None = None  # Has `merged_tree`, which the target's commit may not.

    def project(self, db: Connection, envelope: Envelope) -> None:
        super().project(db, envelope)
        either = (conflicts.c.fork_id == envelope.subject) | (
            conflicts.c.other_id == envelope.subject
        )
        db.execute(delete(conflicts).where(either))


class StatusChanged(_FieldsChanged):
    """The folder went missing, or came back."""

    kind: ClassVar[str] = "fork.status_changed"
    status: str


class SnapshotSaved(ForkEvent):
    kind: ClassVar[str] = "fork.snapshot_saved"
    snapshot_id: str
    commit: str

    def project(self, db: Connection, envelope: Envelope) -> None:
        row = {"id": self.snapshot_id, "fork_id": envelope.subject, "commit_id": self.commit}
        db.execute(insert(snapshots).values(**row, at=envelope.at))
        _change(
            db,
            envelope,
            snapshot_id=self.snapshot_id,
            snapshot_is_latest=True,
            saved_at=envelope.at,
        )


class SnapshotDeleted(ForkEvent):
    kind: ClassVar[str] = "fork.snapshot_deleted"
    snapshot_id: str

    def project(self, db: Connection, envelope: Envelope) -> None:
        db.execute(delete(snapshots).where(snapshots.c.id == self.snapshot_id))
        its_fork = forks.c.id == envelope.subject, forks.c.snapshot_id == self.snapshot_id
        db.execute(
            update(forks).where(*its_fork).values(snapshot_id=None, snapshot_is_latest=False)
        )


class ForkRemoved(ForkEvent):
    kind: ClassVar[str] = "fork.removed"

    def project(self, db: Connection, envelope: Envelope) -> None:
        _change(db, envelope, status="removed")


class ForkRestored(ForkEvent):
    kind: ClassVar[str] = "fork.restored"

    def project(self, db: Connection, envelope: Envelope) -> None:
        # Ignored files were not kept, so the set-up is due again.
        _change(db, envelope, status="active", is_set_up=False, tree_before_setup=None)


class DevServerChanged(ForkEvent):
    kind: ClassVar[str] = "fork.dev_server"
    running: bool
    exit_code: int | None = None


class Conflict(Record):
    fork_id: str
    other_id: str
    paths: list[str]


class ConflictsFound(ForkEvent):
    """All the conflicts between a project's forks. The subject is the project."""

    kind: ClassVar[str] = "fork.conflicts_found"
    pairs: list[Conflict]

    def project(self, db: Connection, envelope: Envelope) -> None:
        db.execute(delete(conflicts).where(conflicts.c.project_id == envelope.subject))
        if rows := [{"project_id": envelope.subject, **pair.model_dump()} for pair in self.pairs]:
            db.execute(insert(conflicts), rows)
