"""GitLab. Its merge requests are pull requests here."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from urllib.parse import quote

from msgspec import Struct

from forkyard.forges.adapters.base import Adapter, given, web_link
from forkyard.forges.addresses import Address
from forkyard.forges.errors import NotFoundError, RefusedError, SignInError
from forkyard.forges.interface import (
    Check,
    CheckState,
    Comment,
    Issue,
    Labelling,
    LineComment,
    MergeMethod,
    Protection,
    PullRequest,
    RepositoryInfo,
    Review,
    ReviewState,
    Thread,
    User,
)
from forkyard.forges.markup import visible, visible_line, without_quick_actions

_DEVELOPER = 30
_STATES: dict[str, CheckState] = {
    "success": "passed",
    "skipped": "skipped",
    **dict.fromkeys(("failed", "canceled"), "failed"),
    **dict.fromkeys(("created", "pending", "running", "preparing", "scheduled"), "pending"),
    **dict.fromkeys(("manual", "waiting_for_resource", "waiting_for_callback"), "pending"),
    "canceling": "pending",
}


class _Account(Struct):
    id: int
    username: str


class _Member(Struct):
    access_level: int
    state: str = "active"


class _Project(Struct):
    id: int
    web_url: str
    default_branch: str | None = None
    merge_method: str = "merge"
    squash_option: str = "default_off"
    only_allow_merge_if_pipeline_succeeds: bool | None = None
    merge_trains_enabled: bool | None = None


class _Branch(Struct):
    protected: bool


class _Pipeline(Struct):
    id: int
    project_id: int
    sha: str
    status: str
    web_url: str


class _Commit(Struct):
    parent_ids: list[str]


class _Job(Struct):
    id: int
    name: str
    status: str
    allow_failure: bool = False
    web_url: str | None = None
    target_url: str | None = None
    description: str | None = None


class _Request(Struct):
    iid: int
    web_url: str
    state: str
    title: str
    source_branch: str
    target_branch: str
    target_project_id: int
    updated_at: datetime
    source_project_id: int | None = None
    sha: str | None = None
    description: str | None = None
    author: _Account | None = None
    draft: bool = False
    merge_commit_sha: str | None = None
    squash_commit_sha: str | None = None
    merge_user: _Account | None = None
    merge_when_pipeline_succeeds: bool = False
    head_pipeline: _Pipeline | None = None
    diff_refs: dict[str, str | None] | None = None


class _Position(Struct):
    head_sha: str | None = None
    new_path: str | None = None
    new_line: int | None = None
    old_line: int | None = None


class _Note(Struct):
    id: int
    body: str
    created_at: datetime
    author: _Account | None = None
    system: bool = False
    resolved: bool | None = None
    position: _Position | None = None


class _Discussion(Struct):
    id: str
    individual_note: bool
    notes: list[_Note]


class _Reviewer(Struct):
    user: _Account
    state: str = "approved"
    created_at: datetime | None = None
    approved_at: datetime | None = None


class _Approvals(Struct):
    approved_by: list[_Reviewer] = []


class _Issue(Struct):
    iid: int
    web_url: str
    title: str
    state: str
    updated_at: datetime
    description: str | None = None
    author: _Account | None = None
    labels: list[str] = []


class _Label(Struct):
    name: str


class _LabelEvent(Struct):
    id: int
    action: str
    created_at: datetime
    user: _Account | None = None
    label: _Label | None = None


class GitLab(Adapter):
    name = "GitLab"
    draft_prefix = "Draft: "
    draft_pattern = re.compile(r"^(Draft:|\[Draft\]|\(Draft\))\s*", re.IGNORECASE)

    def me(self) -> User:
        return _user(self.client.get("user", _Account))

    def repository(self) -> RepositoryInfo:
        project = self._project()
        whole: MergeMethod = "rebase" if project.merge_method == "ff" else "merge"
        by_option: dict[str, tuple[MergeMethod, ...]] = {
            "always": ("squash",),
            "never": (whole,),
            "default_on": ("squash", whole),
        }
        methods = by_option.get(project.squash_option, (whole, "squash"))
        branch = project.default_branch or ""
        return RepositoryInfo(project.web_url, branch, self.may_write(self.me()), methods)

    def protection(self, branch: str) -> Protection:
        found = self.client.get(self._at("repository", "branches", branch), _Branch)
        needs_pipeline = self._project().only_allow_merge_if_pipeline_succeeds
        return Protection(found.protected, ("*",) if needs_pipeline else ())

    def find_pull_request(
        self, branch: str, base: str, fork: Address | None = None
    ) -> PullRequest | None:
        query = {"state": "opened", "source_branch": branch, "target_branch": base}
        listed = self.client.pages(self._at("merge_requests"), _Request, query)
        source = self._project(fork).id
        return next((self._pull(each) for each in listed if each.source_project_id == source), None)

    def update_pull_request(
        self,
        number: int,
        *,
        title: str | None = None,
        text: str | None = None,
        draft: bool | None = None,
    ) -> PullRequest:
        fields = given(
            title=self._new_title(number, title, draft),
            description=text and without_quick_actions(text),
        )
        return self._pull(self.client.send("PUT", self._request_at(number), _Request, fields))

    def pull_request(self, number: int) -> PullRequest:
        return self._pull(self._request(number))

    def open_pull_requests(self) -> list[PullRequest]:
        listed = self.client.pages(self._at("merge_requests"), _Request, {"state": "opened"})
        return [*map(self._pull, listed)]

    def checks(self, pull: PullRequest) -> list[Check]:
        if not (pipeline := self._request(pull.number).head_pipeline):
            return []
        project = f"projects/{pipeline.project_id}"  # A fork's pipeline may run in the fork.
        commit = f"{project}/repository/commits/{pipeline.sha}"
        if pipeline.sha != pull.head:  # It is an older one, or runs on a trial merge.
            parents = self.client.get(commit, _Commit).parent_ids
            if parents[1:] != [pull.head]:
                return []
        jobs = self.client.pages(f"{project}/pipelines/{pipeline.id}/jobs", _Job)
        others = self.client.pages(f"{project}/pipelines/{pipeline.id}/bridges", _Job)
        others += self.client.pages(f"{commit}/statuses", _Job, {"pipeline_id": pipeline.id})
        checks = {each.id: self._check(each, None) for each in others}
        checks |= {each.id: self._check(each, f"{project}/jobs/{each.id}") for each in jobs}
        # One whose file has a fault has no jobs.
        whole = Check("pipeline", _STATES.get(pipeline.status, "unknown"), pipeline.web_url)
        return [*checks.values()] or [whole]

    def job_log(self, check: Check) -> str | None:
        with suppress(NotFoundError):
            return check.job and self.client.log(f"{check.job}/trace")
        return None

    def reviews(self, number: int) -> list[Review]:
        approvals = self.client.get(self._request_at(number, "approvals"), _Approvals).approved_by
        asked = self.client.pages(self._request_at(number, "reviewers"), _Reviewer)
        reviews = []
        for each in (*(each for each in asked if each.state == "requested_changes"), *approvals):
            state: ReviewState = "approved" if each.state == "approved" else "changes-requested"
            when = each.approved_at or each.created_at
            at, page = when.timestamp() if when else 0, self._page("merge_requests", number)
            name = f"{state}-{number}-{each.user.id}"  # GitLab gives a verdict no id and no text.
            reviews.append(Review(Comment(name, _user(each.user), "", at, page), state))
        return sorted(reviews, key=lambda review: review.comment.at)

    def threads(self, number: int) -> list[Thread]:
        found = [each for each in self._discussions(number) if not each.individual_note]
        head, page = found and self._request(number).sha, self._page("merge_requests", number)
        threads = []
        for each in found:
            place = each.notes[0].position or _Position()
            threads.append(
                Thread(
                    id=each.id,
                    path=place.new_path or "",
                    line=place.new_line or place.old_line,
                    comments=tuple(_comment(note, page) for note in each.notes if not note.system),
                    is_resolved=bool(each.notes[0].resolved),
                    is_outdated=place.head_sha not in (None, head),
                    is_old_side=bool(place.old_line and not place.new_line),
                    commit=place.head_sha,
                )
            )
        return threads

    def comments(self, number: int) -> list[Comment]:
        alone = (each.notes[0] for each in self._discussions(number) if each.individual_note)
        return [_comment(note, self._page("merge_requests", number)) for note in alone]

    def comment(self, number: int, text: str) -> Comment:
        return self._post(number, text, "notes")

    def reply(self, number: int, thread: Thread, text: str) -> Comment:
        return self._post(number, text, "discussions", thread.id, "notes")

    def resolve(self, number: int, thread: Thread) -> bool:
        path = self._request_at(number, "discussions", thread.id)
        self.client.send("PUT", path, object, {"resolved": True})
        return True

    def post_review(
        self, pull: PullRequest, state: ReviewState, text: str, lines: Sequence[LineComment] = ()
    ) -> None:
        """It takes several posts. So that it can be sent again, it skips what is there."""
        number, me, refs = pull.number, self.me(), self._request(pull.number).diff_refs or {}
        firsts = (each.notes[0] for each in self._discussions(number))
        mine = [(note.body, note.position) for note in firsts if _user(note.author) == me]
        for each in lines:
            body = without_quick_actions(each.text).strip()
            if (body, _Position(pull.head, each.path, each.line)) not in mine:
                place = given(new_path=each.path, old_path=each.path, new_line=each.line)
                position = {**refs, "head_sha": pull.head, "position_type": "text", **place}
                path = self._request_at(number, "discussions")
                self.client.send("POST", path, object, {"body": body, "position": position})
        if state == "changes-requested":  # Its REST API has no call for that.
            text = f"Changes requested.\n\n{text}"
        if text.strip() and (without_quick_actions(text).strip(), None) not in mine:
            self.comment(number, text)
        if state == "approved":
            self._decide("POST", self._request_at(number, "approve"), {"sha": pull.head})

    def cancel_auto_merge(self, number: int) -> None:
        if self._request(number).merge_when_pipeline_succeeds:
            self._decide("POST", self._request_at(number, "cancel_merge_when_pipeline_succeeds"))

    def issue(self, number: int) -> Issue:
        return _issue(self.client.get(self._at("issues", number), _Issue))

    def issue_comments(self, number: int) -> list[Comment]:
        notes = self.client.pages(self._at("issues", number, "notes"), _Note, {"sort": "asc"})
        return [_comment(each, self._page("issues", number)) for each in notes if not each.system]

    def open_issues(self, label: str | None = None, limit: int = 200) -> list[Issue]:
        query = {"state": "opened", **({"labels": label} if label else {})}
        issues = map(_issue, self.client.pages(self._at("issues"), _Issue, query, limit=limit))
        # To GitLab, the labels Any and None mean more than their names.
        return [each for each in issues if not label or label in each.labels]

    def labelling(self, number: int, label: str) -> Labelling | None:
        events = self.client.pages(self._at("issues", number, "resource_label_events"), _LabelEvent)
        added = [each for each in events if each.action == "add" and each.label == _Label(label)]
        if not (last := max(added, key=lambda each: each.id, default=None)):
            return None
        return Labelling(str(last.id), _user(last.user), last.created_at.timestamp())

    def _may_write(self, user: User) -> bool:
        member = self.client.get(self._at("members", "all", user.id), _Member)
        return member.access_level >= _DEVELOPER and member.state == "active"

    def _open(
        self, branch: str, base: str, title: str, text: str, draft: bool, fork: Address | None
    ) -> PullRequest:
        fields = given(
            source_branch=branch,
            target_branch=base,
            target_project_id=self._project().id,
            title=title,
            description=without_quick_actions(text),
        )
        path = self._at("merge_requests", project=fork)
        return self._pull(self.client.send("POST", path, _Request, fields))

    def _merge(self, number: int, head: str, method: MergeMethod) -> None:
        fields = given(sha=head, squash=method == "squash")
        if not self._project().merge_trains_enabled:
            self._decide("PUT", self._request_at(number, "merge"), fields)
        elif not ((pull := self.pull_request(number)).is_queued and pull.head == head):
            self._decide("POST", self._at("merge_trains", "merge_requests", number), fields)

    def _decide(self, method: str, path: str, fields: object = None) -> None:
        """To a user who may not merge or approve, GitLab answers as to a revoked token."""
        try:
            self.client.send(method, path, object, fields)
        except SignInError:
            login = self.me().login
            raise RefusedError(f"{self.address.host} does not let {login} do that.", 403) from None

    def _at(self, *parts: str | int, project: Address | None = None) -> str:
        parts = ("projects", (project or self.address).path, *parts)
        return "/".join(quote(str(part), safe="") for part in parts)

    def _request_at(self, number: int, *parts: str) -> str:
        return self._at("merge_requests", number, *parts)

    def _page(self, kind: str, number: int) -> str:
        return f"{self.address.site}/{self.address.path}/-/{kind}/{number}"

    def _project(self, other: Address | None = None) -> _Project:
        return self.client.get(self._at(project=other), _Project)

    def _request(self, number: int) -> _Request:
        return self.client.get(self._request_at(number), _Request)

    def _discussions(self, number: int) -> list[_Discussion]:
        listed = self.client.pages(self._request_at(number, "discussions"), _Discussion)
        return [each for each in listed if each.notes and not each.notes[0].system]

    def _post(self, number: int, text: str, *parts: str) -> Comment:
        fields = {"body": without_quick_actions(text)}
        note = self.client.send("POST", self._request_at(number, *parts), _Note, fields)
        return _comment(note, self._page("merge_requests", number))

    def _check(self, job: _Job, log: str | None) -> Check:
        is_excused = job.allow_failure and job.status in ("failed", "canceled", "manual")
        return Check(
            visible_line(job.name),
            "skipped" if is_excused else _STATES.get(job.status, "unknown"),
            web_link(self.address.site, job.web_url or job.target_url),
            f"{job.status}, which is allowed"
            if is_excused
            else visible_line(job.description or ""),
            log,
        )

    def _pull(self, request: _Request) -> PullRequest:
        is_merged = request.state == "merged"
        is_own = request.source_project_id == request.target_project_id
        landed = request.merge_commit_sha or request.squash_commit_sha or request.sha
        return PullRequest(
            number=request.iid,
            url=request.web_url,
            # It is "locked" while a merge is under way.
            state="merged" if is_merged else "closed" if request.state == "closed" else "open",
            title=visible_line(self.draft_pattern.sub("", request.title)),
            text=visible(request.description),
            author=_user(request.author),
            is_draft=request.draft,
            head=request.sha or "",
            head_branch=request.source_branch,
            head_repository=self.address.path if is_own else "",
            head_ref=f"refs/merge-requests/{request.iid}/head",
            base_branch=request.target_branch,
            updated_at=request.updated_at.timestamp(),
            merge_commit=landed if is_merged else None,
            merged_by=request.merge_user.username if is_merged and request.merge_user else None,
            is_queued=request.merge_when_pipeline_succeeds and not is_merged,
        )


def _user(account: _Account | None) -> User:
    return User(account.username, account.id) if account else User("")


def _comment(note: _Note, page: str) -> Comment:
    at, url = note.created_at.timestamp(), f"{page}#note_{note.id}"
    return Comment(f"note-{note.id}", _user(note.author), visible(note.body), at, url, note.body)


def _issue(issue: _Issue) -> Issue:
    return Issue(
        number=issue.iid,
        url=issue.web_url,
        title=visible_line(issue.title),
        text=visible(issue.description),
        author=_user(issue.author),
        is_open=issue.state == "opened",
        labels=tuple(issue.labels),
        updated_at=issue.updated_at.timestamp(),
    )
