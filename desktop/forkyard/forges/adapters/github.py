"""GitHub, and its Enterprise Server.

REST wherever it has the answer, since an unchanged one is free there. GraphQL for the rest.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct, field

from forkyard.forges.adapters import hub
from forkyard.forges.adapters.base import given, web_link
from forkyard.forges.addresses import Address
from forkyard.forges.client import Client
from forkyard.forges.errors import ForgeError, NotFoundError, RefusedError
from forkyard.forges.interface import (
    Check,
    CheckState,
    Comment,
    Labelling,
    LineComment,
    MergeMethod,
    Protection,
    PullRequest,
    ReviewState,
    Thread,
    User,
)
from forkyard.forges.markup import visible, visible_line
from forkyard.system.text import first_line

T = TypeVar("T")

_EVENTS = {"approved": "APPROVE", "changes-requested": "REQUEST_CHANGES", "commented": "COMMENT"}
_CONCLUSIONS: dict[str, CheckState] = {
    "success": "passed",
    **dict.fromkeys(("neutral", "skipped"), "skipped"),
    **dict.fromkeys(("failure", "cancelled", "timed_out", "startup_failure"), "failed"),
    "action_required": "pending",
}
_RULES_AGAINST_PUSHING = {"pull_request", "required_status_checks", "merge_queue", "update"}
_PAGE = "pageInfo { hasNextPage endCursor }"
_NOTE = """id body url createdAt state diffHunk commit { oid } originalCommit { oid }
    author { __typename login ... on User { databaseId } }"""
_THREADS = f"""query($id: ID!, $after: String) {{ node(id: $id) {{ ... on PullRequest {{
    reviewThreads(first: 50, after: $after) {{ {_PAGE} nodes {{
        id path line originalLine diffSide isResolved isOutdated
        comments(first: 50) {{ {_PAGE} nodes {{ {_NOTE} }} }} }} }} }} }} }}"""
_LATER_NOTES = f"""query($id: ID!, $after: String) {{ node(id: $id) {{
    ... on PullRequestReviewThread {{
        comments(first: 100, after: $after) {{ {_PAGE} nodes {{ {_NOTE} }} }} }} }} }}"""
_REPLY = f"""mutation($id: ID!, $body: String!) {{
    addPullRequestReviewThreadReply(input: {{pullRequestReviewThreadId: $id, body: $body}}) {{
        comment {{ {_NOTE} }} }} }}"""
_QUEUE = """query($id: ID!) { node(id: $id) {
    ... on PullRequest { isMergeQueueEnabled isInMergeQueue } } }"""
_ENQUEUE = """mutation($id: ID!, $head: GitObjectID!) {
    enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) {
        clientMutationId } }"""


class _Named(Struct):
    context: str


class _Required(Struct):
    contexts: list[str] = []


class _Protection(Struct):
    required_status_checks: _Required = field(default_factory=_Required)


class _Branch(Struct):
    protected: bool = False
    protection: _Protection = field(default_factory=_Protection)


class _Parameters(Struct):
    required_status_checks: list[_Named] = []


class _Rule(Struct):
    type: str
    parameters: _Parameters = field(default_factory=_Parameters)


class _App(Struct):
    slug: str = ""


class _Output(Struct):
    title: str | None = None


class _CheckRun(Struct):
    id: int
    name: str
    status: str
    output: _Output
    conclusion: str | None = None
    html_url: str | None = None
    app: _App | None = None


class _Status(Struct):
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None


class _Happening(Struct):
    event: str
    id: int
    created_at: datetime
    actor: hub.Account | None = None
    label: hub.Label | None = None


class _Problem(Struct):
    message: str
    type: str = ""


class _Answer(Struct):
    data: dict[str, Any] | None = None
    errors: list[_Problem] = []


class _PageInfo(Struct, rename="camel"):
    has_next_page: bool
    end_cursor: str | None


class _Page(Struct, Generic[T], rename="camel"):
    page_info: _PageInfo
    nodes: list[T]


class _Actor(Struct, rename="camel"):
    login: str
    kind: str = field(name="__typename")
    database_id: int | None = None


class _Commit(Struct):
    oid: str


class _LineNote(Struct, rename="camel"):
    id: str
    body: str
    url: str
    created_at: datetime
    state: str
    diff_hunk: str
    author: _Actor | None
    commit: _Commit | None
    original_commit: _Commit | None


class _Thread(Struct, rename="camel"):
    id: str
    path: str
    line: int | None
    original_line: int | None
    diff_side: str
    is_resolved: bool
    is_outdated: bool
    comments: _Page[_LineNote]


class _Queue(Struct, rename="camel"):
    is_merge_queue_enabled: bool = False
    is_in_merge_queue: bool = False


class GitHub(hub.Hub):
    name = "GitHub"

    def __init__(self, client: Client, address: Address) -> None:
        super().__init__(client, address)
        # Those known to be in no queue. REST does not say, and GraphQL is never free.
        self._unqueued: set[int] = set()

    def protection(self, branch: str) -> Protection:
        found, rules = self.client.get(self._at("branches", branch), _Branch), []
        with suppress(NotFoundError, RefusedError):  # Not every plan has rulesets.
            rules = self.client.pages(self._at("rules/branches", branch), _Rule)
        required = found.protection.required_status_checks.contexts + [
            each.context for rule in rules for each in rule.parameters.required_status_checks
        ]
        is_protected = found.protected or any(r.type in _RULES_AGAINST_PUSHING for r in rules)
        return Protection(is_protected, tuple(dict.fromkeys(required)))

    def find_pull_request(
        self, branch: str, base: str, fork: Address | None = None
    ) -> PullRequest | None:
        query = {"state": "open", "base": base, "head": self._head(branch, fork or self.address)}
        return next(map(self._pull, self.client.pages(self._at("pulls"), hub.Pull, query)), None)

    def update_pull_request(
        self,
        number: int,
        *,
        title: str | None = None,
        text: str | None = None,
        draft: bool | None = None,
    ) -> PullRequest:
        if fields := given(title=title, body=text):
            self.client.send("PATCH", self._at("pulls", number), object, fields)
        if draft is not None and (pull := self._raw(number)).draft != draft:
            change = "convertPullRequestToDraft" if draft else "markPullRequestReadyForReview"
            self._change(change, "pullRequestId", pull.node_id)
        return self.pull_request(number)

    def pull_request(self, number: int) -> PullRequest:
        pull = self._raw(number)
        if number in self._unqueued or pull.state != "open":
            return self._pull(pull)
        if self._queue(pull).is_in_merge_queue:
            return replace(self._pull(pull), is_queued=True)
        self._unqueued.add(number)
        return self._pull(self._raw(number))  # It may have left the queue by being merged just now.

    def checks(self, pull: PullRequest) -> list[Check]:
        commit = self._at("commits", pull.head)
        runs = self.client.pages(f"{commit}/check-runs", _CheckRun, key="check_runs")
        newest = {run.name: run.id for run in sorted(runs, key=lambda run: run.id)}
        checks = [
            Check(
                visible_line(run.name),
                _CONCLUSIONS.get(run.conclusion or "", "unknown")
                if run.status == "completed"
                else "pending",
                web_link(self.address.site, run.html_url),
                visible_line(run.output.title or ""),
                str(run.id) if run.app and run.app.slug == "github-actions" else None,
            )
            for run in runs
            # A workflow that starts again for the same commit often cancels its first run.
            if run.conclusion != "cancelled" or run.id == newest[run.name]
        ]
        return checks + [
            Check(
                visible_line(each.context),
                hub.STATUS_STATES.get(each.state, "unknown"),
                web_link(self.address.site, each.target_url),
                visible_line(each.description or ""),
            )
            for each in self.client.pages(f"{commit}/status", _Status, key="statuses")
        ]

    def job_log(self, check: Check) -> str | None:
        with suppress(NotFoundError):  # It is still running, or has expired.
            return check.job and self.client.log(self._at("actions/jobs", check.job, "logs"))
        return None

    def threads(self, number: int) -> list[Thread]:
        if not self.client.pages(self._at("pulls", number, "comments"), hub.Note, limit=1):
            return []
        threads = []
        for each in self._all(_THREADS, self._raw(number).node_id, _Page[_Thread]):
            notes = self._all(_LATER_NOTES, each.id, _Page[_LineNote], each.comments)
            if notes := [note for note in notes if note.state != "PENDING"]:
                commit = notes[0].commit if each.line else notes[0].original_commit
                threads.append(
                    Thread(
                        id=each.id,
                        path=each.path,
                        line=each.line or each.original_line,
                        comments=tuple(map(_comment, notes)),
                        is_resolved=each.is_resolved,
                        is_outdated=each.is_outdated,
                        is_old_side=each.diff_side == "LEFT",
                        commit=commit.oid if commit else None,
                        hunk=visible_line(notes[0].diff_hunk),
                    )
                )
        return threads

    def reply(self, number: int, thread: Thread, text: str) -> Comment:
        reply = self._graphql(_REPLY, dict[str, _LineNote], id=thread.id, body=text)
        return _comment(reply["comment"])

    def resolve(self, number: int, thread: Thread) -> bool:
        self._change("resolveReviewThread", "threadId", thread.id)
        return True

    def post_review(
        self, pull: PullRequest, state: ReviewState, text: str, lines: Sequence[LineComment] = ()
    ) -> None:
        comments = [{"path": c.path, "body": c.text, "line": c.line} for c in lines]
        fields = given(event=_EVENTS[state], body=text, commit_id=pull.head, comments=comments)
        self.client.send("POST", self._at("pulls", pull.number, "reviews"), object, fields)

    def cancel_auto_merge(self, number: int) -> None:
        if (pull := self._raw(number)).auto_merge:
            self._change("disablePullRequestAutoMerge", "pullRequestId", pull.node_id)
        if self._queue(pull).is_in_merge_queue:
            self._change("dequeuePullRequest", "id", pull.node_id)

    def labelling(self, number: int, label: str) -> Labelling | None:
        found = None
        for each in self.client.pages(self._at("issues", number, "events"), _Happening):
            is_given = each.event == "labeled"
            if is_given and each.label and each.label.name.casefold() == label.casefold():
                at = each.created_at.timestamp()
                found = Labelling(str(each.id), hub.user_of(each.actor), at)
        return found

    def _may_write(self, user: User) -> bool:
        path = self._at("collaborators", user.login, "permission")
        return self.client.get(path, hub.Permission).may_write

    def _open(
        self, branch: str, base: str, title: str, text: str, draft: bool, fork: Address | None
    ) -> PullRequest:
        fields = given(
            head=self._head(branch, fork), base=base, title=title, body=text, draft=draft
        )
        if fork and fork.owner == self.address.owner:
            fields["head_repo"] = fork.path.rpartition("/")[2]
        return self._pull(self.client.send("POST", self._at("pulls"), hub.Pull, fields))

    def _merge(self, number: int, head: str, method: MergeMethod) -> None:
        queue = self._queue(pull := self._raw(number))
        if not queue.is_merge_queue_enabled:
            fields = {"sha": head, "merge_method": method}
            self.client.send("PUT", self._at("pulls", number, "merge"), object, fields)
            return
        if not queue.is_in_merge_queue or pull.head.sha != head:
            self._graphql(_ENQUEUE, object, id=pull.node_id, head=head)
        self._unqueued.discard(number)

    def _raw(self, number: int) -> hub.Pull:
        return self.client.get(self._at("pulls", number), hub.Pull)

    def _queue(self, pull: hub.Pull) -> _Queue:
        with suppress(RefusedError):  # An Enterprise Server that is too old to have queues.
            return self._graphql(_QUEUE, _Queue, id=pull.node_id)
        return _Queue()

    def _all(
        self, query: str, node: str, shape: type[_Page[T]], page: _Page[T] | None = None
    ) -> list[T]:
        """A node's one list, from its start or from a first `page` on."""
        items = [*page.nodes] if page else []
        while not page or page.page_info.has_next_page:
            after = page.page_info.end_cursor if page else None
            lists = self._graphql(query, dict[str, Any], id=node, after=after)
            page = self._converted(next(iter(lists.values()), None), shape)
            items += page.nodes
        return items

    def _change(self, mutation: str, argument: str, node: str) -> None:
        query = f"mutation($id: ID!) {{ {mutation}(input: {{{argument}: $id}}) {{ __typename }} }}"
        self._graphql(query, object, id=node)

    def _graphql(self, query: str, shape: type[T], **variables: str | None) -> T:
        """The value of the query's one field."""
        path = "../graphql" if self.client.site.api.endswith("/v3") else "graphql"
        send = self.client.send if query.startswith("mutation") else self.client.ask
        answer = send("POST", path, _Answer, {"query": query, "variables": variables})
        for problem in answer.errors:  # They come with the status 200.
            reason = f"{self.address.host} refused: {first_line(problem.message, 300)}"
            if problem.type.startswith("RATE_LIMIT"):
                raise self.client.limited()
            raise (
                NotFoundError(reason) if problem.type == "NOT_FOUND" else RefusedError(reason, 422)
            )
        return self._converted(next(iter((answer.data or {}).values()), None), shape)

    def _converted(self, value: object, shape: type[T]) -> T:
        try:
            return msgspec.convert(value, shape)
        except msgspec.ValidationError as error:
            raise ForgeError(f"{self.address.host} gave an unusable answer: {error}.") from None


def _comment(note: _LineNote) -> Comment:
    author = User("")
    if note.author:  # Here an app has no suffix, so it could pass for the user of that name.
        suffix = "" if note.author.kind == "User" else "[bot]"
        author = User(note.author.login + suffix, note.author.database_id or 0)
    at = note.created_at.timestamp()
    return Comment(f"line-{note.id}", author, visible(note.body), at, note.url, note.body)
