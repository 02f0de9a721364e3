"""What Forkyard asks of a forge, and the plain values that come back.

Times are seconds since 1970. A `text` or `title` has only what the page shows.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import ClassVar, Literal

from forkyard.forges.addresses import Address

MergeMethod = Literal["merge", "squash", "rebase"]
CheckState = Literal["pending", "passed", "failed", "skipped", "unknown"]
ReviewState = Literal["approved", "changes-requested", "commented"]


@dataclass(frozen=True)
class User:
    login: str  # Empty for an account that was deleted.
    id: int = 0


@dataclass(frozen=True)
class RepositoryInfo:
    url: str
    default_branch: str
    may_push: bool  # The user who is signed in.
    merge_methods: tuple[MergeMethod, ...]  # Those that it allows, its default first.


@dataclass(frozen=True)
class Protection:
    is_protected: bool = False
    required_checks: tuple[str, ...] = ()  # Patterns: "*" asks for any check at all.

    def missing(self, checks: Sequence["Check"]) -> list[str]:
        """The required checks that have not reported. No checks is not green."""
        names = [check.name for check in checks]
        return [
            wanted
            for wanted in self.required_checks
            if not any(name == wanted or fnmatchcase(name, wanted) for name in names)
        ]


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    state: Literal["open", "merged", "closed"]
    title: str  # Without the prefix that marks a draft.
    text: str
    author: User
    is_draft: bool
    head: str  # A commit. For a moment after a push it may be the one before.
    head_branch: str  # May be wrong once the branch is deleted: keep the number.
    head_repository: str  # OWNER/NAME. Empty if that is gone, or a fork that was not named.
    head_ref: str  # Has the head in the base repository, as refs/pull/1/head does.
    base_branch: str
    updated_at: float  # Moves with a push, a comment or a review, but not with a check.
    merge_commit: str | None = None  # What the base got. After a squash, `head` is not below it.
    merged_by: str | None = None
    is_queued: bool = False  # In a merge queue or train, or set to merge by itself.


@dataclass(frozen=True)
class Check:
    """A CI job, or a status that an outside service set."""

    name: str
    state: CheckState
    url: str | None = None
    summary: str = ""
    job: str | None = None  # For job_log. A job that runs again has a new one.


@dataclass(frozen=True)
class Comment:
    id: str  # Unique among all comments and reviews of a repository.
    author: User
    text: str
    at: float
    url: str
    source: str = ""  # As it was typed, to find a marker in. Never for an agent.


@dataclass(frozen=True)
class Review:
    comment: Comment  # Its text may be empty.
    state: ReviewState
    commit: str | None = None


@dataclass(frozen=True)
class Thread:
    id: str
    path: str  # Empty for a thread on the whole pull request, which only GitLab has.
    line: int | None  # In `commit`, or on the old side in its base.
    comments: tuple[Comment, ...]  # Oldest first, and never none.
    is_resolved: bool = False
    is_outdated: bool = False  # The head moved since. That does not resolve it.
    is_old_side: bool = False
    commit: str | None = None
    hunk: str = ""  # The diff as the commenter saw it, where the forge keeps it.


@dataclass(frozen=True)
class LineComment:
    path: str
    line: int  # In the head's version of the file.
    text: str


@dataclass(frozen=True)
class Issue:
    number: int
    url: str
    title: str
    text: str
    author: User
    is_open: bool
    labels: tuple[str, ...]
    updated_at: float


@dataclass(frozen=True)
class Labelling:
    id: str  # New each time that the label is given.
    by: User
    at: float


class Forge(ABC):
    """One repository on a forge. Every call blocks, and may raise any ForgeError.

    Posted text never runs as a command of the forge. Pass an agent's text through
    `markup.without_mentions` first. A post is never sent twice by itself.
    """

    name: ClassVar[str]  # As in "GitHub".
    address: Address

    @abstractmethod
    def me(self) -> User: ...

    @abstractmethod
    def may_write(self, user: User) -> bool:
        """False where that cannot be shown. An answer is kept for a few minutes."""

    @abstractmethod
    def repository(self) -> RepositoryInfo: ...

    @abstractmethod
    def protection(self, branch: str) -> Protection:
        """NotFoundError if the forge has no such branch."""

    @abstractmethod
    def open_pull_request(
        self,
        branch: str,
        base: str,
        title: str,
        text: str,
        *,
        draft: bool = False,
        fork: Address | None = None,
    ) -> PullRequest:
        """Gives the one that is open already, if any. `fork` is where the branch went."""

    @abstractmethod
    def find_pull_request(
        self, branch: str, base: str, fork: Address | None = None
    ) -> PullRequest | None:
        """The open one."""

    @abstractmethod
    def update_pull_request(
        self,
        number: int,
        *,
        title: str | None = None,
        text: str | None = None,
        draft: bool | None = None,
    ) -> PullRequest: ...

    @abstractmethod
    def pull_request(self, number: int) -> PullRequest:
        """It says nothing of conflicts, which forges learn late. Find those with git."""

    @abstractmethod
    def open_pull_requests(self) -> list[PullRequest]:
        """All that are open, at one call for 50: the cheap way to see which have changed."""

    @abstractmethod
    def checks(self, pull: PullRequest) -> list[Check]:
        """The latest result of each check on `pull.head`, and on no other commit."""

    @abstractmethod
    def job_log(self, check: Check) -> str | None:
        """Its end, without colours or times. None if there is only `check.url`."""

    @abstractmethod
    def reviews(self, number: int) -> list[Review]:
        """Oldest first, without those that are unsent or dismissed."""

    @abstractmethod
    def threads(self, number: int) -> list[Thread]: ...

    @abstractmethod
    def comments(self, number: int) -> list[Comment]:
        """A pull request's comments that are in no thread or review, oldest first."""

    @abstractmethod
    def comment(self, number: int, text: str) -> Comment:
        """On a pull request."""

    @abstractmethod
    def reply(self, number: int, thread: Thread, text: str) -> Comment: ...

    @abstractmethod
    def resolve(self, number: int, thread: Thread) -> bool:
        """False if this forge has no call for it."""

    @abstractmethod
    def post_review(
        self,
        pull: PullRequest,
        state: ReviewState,
        text: str,
        lines: Sequence[LineComment] = (),
    ) -> None:
        """Of `pull.head`. Each line must be one that the change adds."""

    @abstractmethod
    def merge(self, number: int, head: str, method: MergeMethod) -> PullRequest:
        """Merge now if the branch is at `head`, or join the base's merge queue if it has one.

        Raises HeadMovedError, or RefusedError while something stands in the way.
        """

    @abstractmethod
    def cancel_auto_merge(self, number: int) -> None:
        """Call it before a push, or the forge may merge what nobody reviewed. Harmless if off."""

    @abstractmethod
    def issue(self, number: int) -> Issue:
        """NotFoundError for a pull request's number too."""

    @abstractmethod
    def issue_comments(self, number: int) -> list[Comment]:
        """Everybody's, oldest first."""

    @abstractmethod
    def open_issues(self, label: str | None = None, limit: int = 200) -> list[Issue]:
        """Newest first."""

    @abstractmethod
    def labelling(self, number: int, label: str) -> Labelling | None:
        """Who last gave an issue this label."""
