"""The calls and shapes that Gitea took from GitHub."""

from datetime import datetime
from typing import Any, ClassVar
from urllib.parse import quote

from msgspec import Struct

from forkyard.forges.adapters.base import Adapter
from forkyard.forges.addresses import Address
from forkyard.forges.errors import NotFoundError
from forkyard.forges.interface import (
    CheckState,
    Comment,
    Issue,
    MergeMethod,
    PullRequest,
    RepositoryInfo,
    Review,
    ReviewState,
    User,
)
from forkyard.forges.markup import visible, visible_line

STATUS_STATES: dict[str, CheckState] = {
    "pending": "pending",
    "success": "passed",
    "failure": "failed",
    "error": "failed",
    "warning": "failed",
    "skipped": "skipped",
}
_REVIEW_STATES: dict[str, ReviewState] = {
    "APPROVED": "approved",
    "CHANGES_REQUESTED": "changes-requested",
    "REQUEST_CHANGES": "changes-requested",
    "COMMENTED": "commented",
    "COMMENT": "commented",
}


class Account(Struct):
    login: str
    id: int


class Label(Struct):
    name: str


class Repo(Struct):
    full_name: str
    html_url: str
    default_branch: str = ""
    permissions: dict[str, bool] = {}
    allow_squash_merge: bool = True
    allow_merge_commit: bool = True
    allow_rebase_merge: bool = True
    # Gitea's names.
    allow_merge_commits: bool = True
    allow_rebase: bool = True
    default_merge_style: str = ""


class End(Struct):
    ref: str
    sha: str
    repo: Repo | None = None


class Pull(Struct):
    number: int
    html_url: str
    state: str
    title: str
    head: End
    base: End
    updated_at: datetime
    user: Account | None = None
    body: str | None = None
    draft: bool = False
    merged_at: datetime | None = None
    merged_by: Account | None = None
    merge_commit_sha: str | None = None
    auto_merge: Any = None
    node_id: str = ""


class Note(Struct):
    id: int
    created_at: datetime
    html_url: str
    user: Account | None = None
    body: str | None = None


class Verdict(Struct):
    id: int
    state: str
    html_url: str = ""
    user: Account | None = None
    body: str | None = None
    commit_id: str | None = None
    submitted_at: datetime | None = None
    dismissed: bool = False
    stale: bool = False
    comments_count: int = 0


class Ticket(Struct):
    number: int
    html_url: str
    title: str
    state: str
    updated_at: datetime
    user: Account | None = None
    body: str | None = None
    labels: list[Label] | None = None
    pull_request: Any = None


class Permission(Struct):
    permission: str

    @property
    def may_write(self) -> bool:
        return self.permission in ("write", "admin", "owner")


def user_of(account: Account | None) -> User:
    """Gitea gives a deleted account, and its own bots, an id below zero."""
    return User(account.login, account.id) if account and account.id > 0 else User("")


def comment_of(note: Note, kind: str = "comment") -> Comment:
    at, body = note.created_at.timestamp(), note.body or ""
    return Comment(f"{kind}-{note.id}", user_of(note.user), visible(body), at, note.html_url, body)


class Hub(Adapter):
    only_issues: ClassVar[dict[str, str]] = {}

    def me(self) -> User:
        return user_of(self.client.get("user", Account))

    def repository(self) -> RepositoryInfo:
        repo = self.client.get(self._at(), Repo)
        allowed: dict[MergeMethod, bool] = {
            "squash": repo.allow_squash_merge,
            "merge": repo.allow_merge_commit and repo.allow_merge_commits,
            "rebase": repo.allow_rebase_merge and repo.allow_rebase,
        }
        methods = [method for method in allowed if allowed[method]]
        methods.sort(key=lambda method: method != repo.default_merge_style)
        may_push = repo.permissions.get("push", False)
        return RepositoryInfo(repo.html_url, repo.default_branch, may_push, tuple(methods))

    def pull_request(self, number: int) -> PullRequest:
        return self._pull(self.client.get(self._at("pulls", number), Pull))

    def open_pull_requests(self) -> list[PullRequest]:
        return [*map(self._pull, self.client.pages(self._at("pulls"), Pull, {"state": "open"}))]

    def reviews(self, number: int) -> list[Review]:
        found = []
        for each in self._verdicts(number):
            if each.state in _REVIEW_STATES and each.submitted_at and not each.dismissed:
                note = Note(each.id, each.submitted_at, each.html_url, each.user, each.body)
                state = _REVIEW_STATES[each.state]
                found.append(Review(comment_of(note, "review"), state, each.commit_id or None))
        return found

    def comments(self, number: int) -> list[Comment]:
        return [*map(comment_of, self.client.pages(self._at("issues", number, "comments"), Note))]

    def comment(self, number: int, text: str) -> Comment:
        path = self._at("issues", number, "comments")
        return comment_of(self.client.send("POST", path, Note, {"body": text}))

    def issue(self, number: int) -> Issue:
        ticket = self.client.get(self._at("issues", number), Ticket)
        if ticket.pull_request:
            raise NotFoundError(f"#{number} is a pull request, not an issue.")
        return _issue(ticket)

    def issue_comments(self, number: int) -> list[Comment]:
        return self.comments(number)

    def open_issues(self, label: str | None = None, limit: int = 200) -> list[Issue]:
        query = {"state": "open", **self.only_issues, **({"labels": label} if label else {})}
        # GitHub lists pull requests too. Gitea ignores a label that it does not have.
        tickets = self.client.pages(self._at("issues"), Ticket, query, limit=limit + 100)
        issues = (_issue(each) for each in tickets if not each.pull_request)
        wanted = (label or "").casefold()
        return [i for i in issues if not label or wanted in map(str.casefold, i.labels)][:limit]

    def _at(self, *parts: str | int) -> str:
        return quote("/".join(map(str, ("repos", self.address.path, *parts))))

    def _head(self, branch: str, fork: Address | None) -> str:
        return f"{fork.owner}:{branch}" if fork else branch

    def _verdicts(self, number: int) -> list[Verdict]:
        return self.client.pages(self._at("pulls", number, "reviews"), Verdict)

    def _pull(self, pull: Pull) -> PullRequest:
        return PullRequest(
            number=pull.number,
            url=pull.html_url,
            state="merged" if pull.merged_at else "open" if pull.state == "open" else "closed",
            title=visible_line(self.draft_pattern.sub("", pull.title)),
            text=visible(pull.body),
            author=user_of(pull.user),
            is_draft=pull.draft or bool(self.draft_pattern.match(pull.title)),
            head=pull.head.sha,
            head_branch=pull.head.ref,
            head_repository=pull.head.repo.full_name if pull.head.repo else "",
            head_ref=f"refs/pull/{pull.number}/head",
            base_branch=pull.base.ref,
            updated_at=pull.updated_at.timestamp(),
            # Until then, GitHub gives its trial merge.
            merge_commit=pull.merge_commit_sha if pull.merged_at else None,
            merged_by=pull.merged_by.login if pull.merged_by else None,
            is_queued=bool(pull.auto_merge),
        )


def _issue(ticket: Ticket) -> Issue:
    return Issue(
        number=ticket.number,
        url=ticket.html_url,
        title=visible_line(ticket.title),
        text=visible(ticket.body),
        author=user_of(ticket.user),
        is_open=ticket.state == "open",
        labels=tuple(label.name for label in ticket.labels or ()),
        updated_at=ticket.updated_at.timestamp(),
    )
