"""Gitea and Forgejo."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import ClassVar
from urllib.parse import quote

from msgspec import Struct

from forkyard.forges.adapters import hub
from forkyard.forges.adapters.base import given, web_link
from forkyard.forges.addresses import Address
from forkyard.forges.errors import NotFoundError, RefusedError
from forkyard.forges.interface import (
    Check,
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
from forkyard.forges.markup import visible_line

_EVENTS = {"approved": "APPROVED", "changes-requested": "REQUEST_CHANGES", "commented": "COMMENT"}


class _Branch(Struct):
    protected: bool = False
    enable_status_check: bool = False
    status_check_contexts: list[str] | None = None


class _Status(Struct):
    id: int
    context: str
    status: str
    description: str = ""
    target_url: str = ""


class _Linked(Struct):
    """A workflow's run, or its job."""

    id: int
    html_url: str


class _LineNote(hub.Note):
    path: str = ""
    position: int = 0
    original_position: int = 0  # On the old side.
    diff_hunk: str = ""
    resolver: hub.Account | None = None


class _Team(Struct):
    id: int
    permission: str
    units_map: dict[str, str] | None = None

    @property
    def may_write(self) -> bool:
        return hub.Permission((self.units_map or {}).get("repo.code", self.permission)).may_write


class _Happening(Struct):
    id: int
    type: str
    created_at: datetime
    body: str = ""
    user: hub.Account | None = None
    label: hub.Label | None = None


class Gitea(hub.Hub):
    name = "Gitea"
    draft_prefix = "WIP: "
    draft_pattern = re.compile(r"^(WIP:|\[WIP\])\s*", re.IGNORECASE)
    only_issues: ClassVar = {"type": "issues"}

    def protection(self, branch: str) -> Protection:
        found = self.client.get(self._at("branches", branch), _Branch)
        required = (found.status_check_contexts or ["*"]) if found.enable_status_check else []
        return Protection(found.protected, tuple(required))

    def find_pull_request(
        self, branch: str, base: str, fork: Address | None = None
    ) -> PullRequest | None:
        # pulls/BASE/HEAD may give a closed one, and cannot take a base with a slash.
        wanted = (branch, base, (fork or self.address).path.lower())
        for each in self.open_pull_requests():
            if (each.head_branch, each.base_branch, each.head_repository.lower()) == wanted:
                return each
        return None

    def update_pull_request(
        self,
        number: int,
        *,
        title: str | None = None,
        text: str | None = None,
        draft: bool | None = None,
    ) -> PullRequest:
        fields = given(title=self._new_title(number, title, draft), body=text)
        return self._pull(self.client.send("PATCH", self._at("pulls", number), hub.Pull, fields))

    def checks(self, pull: PullRequest) -> list[Check]:
        path, checks = self._at("commits", pull.head, "status"), []
        for each in self.client.pages(path, _Status, key="statuses"):
            # Only Gitea's own jobs have a link without a host.
            is_job = re.fullmatch(r"/\S+/actions/runs/\d+/jobs/\d+", each.target_url)
            checks.append(
                Check(
                    visible_line(each.context),
                    hub.STATUS_STATES.get(each.status, "unknown"),
                    web_link(self.address.site, each.target_url),
                    visible_line(each.description),
                    f"{pull.head}-{each.id}" if is_job else None,
                )
            )
        return checks

    def job_log(self, check: Check) -> str | None:
        """A status has only the job's link, whose numbers are not the API's."""
        if not (check.job and check.url):
            return None
        query, link = {"head_sha": check.job.partition("-")[0]}, _in_actions(check.url)
        with suppress(NotFoundError):  # It is still queued, or this is Forgejo.
            runs = self._at("actions/runs")
            for run in self.client.pages(runs, _Linked, query, key="workflow_runs"):
                if link.startswith(f"{_in_actions(run.html_url)}/"):
                    for job in self.client.pages(f"{runs}/{run.id}/jobs", _Linked, key="jobs"):
                        if _in_actions(job.html_url) == link:
                            return self.client.log(self._at("actions/jobs", job.id, "logs"))
        return None

    def threads(self, number: int) -> list[Thread]:
        """Gitea has none. Its page groups comments by their line, and so does this."""
        groups: dict[tuple[str, int, int], list[tuple[_LineNote, hub.Verdict]]] = {}
        for review in self._verdicts(number):
            if review.comments_count and review.state != "PENDING":
                for note in self._notes(number, review):
                    place = note.path, note.position, note.original_position
                    groups.setdefault(place, []).append((note, review))
        threads = []
        for (path, line, old_line), notes in groups.items():
            notes.sort(key=lambda pair: pair[0].id)
            first, review = notes[0]
            threads.append(
                Thread(
                    id=str(first.id),
                    path=path,
                    line=line or old_line or None,
                    comments=tuple(hub.comment_of(note) for note, _ in notes),
                    is_resolved=self._is_resolved(notes),
                    is_outdated=review.stale,
                    is_old_side=bool(old_line),
                    commit=review.commit_id or None,
                    hunk=visible_line(first.diff_hunk),
                )
            )
        return sorted(threads, key=lambda thread: int(thread.id))

    def reply(self, number: int, thread: Thread, text: str) -> Comment:
        side = "old_position" if thread.is_old_side else "new_position"
        comments = [{"path": thread.path, "body": text, side: thread.line}]
        review = self._review(number, comments, event="COMMENT")
        return hub.comment_of(self._notes(number, review)[-1])

    def resolve(self, number: int, thread: Thread) -> bool:
        try:
            self.client.send("POST", self._at("pulls/comments", thread.id, "resolve"), object)
        except NotFoundError:  # Before Gitea 1.26.
            return False
        except RefusedError as error:
            if error.status == 405:
                return False
            raise
        return True

    def post_review(
        self, pull: PullRequest, state: ReviewState, text: str, lines: Sequence[LineComment] = ()
    ) -> None:
        comments = [{"path": c.path, "body": c.text, "new_position": c.line} for c in lines]
        self._review(pull.number, comments, event=_EVENTS[state], body=text, commit_id=pull.head)

    def cancel_auto_merge(self, number: int) -> None:
        with suppress(NotFoundError):
            self.client.send("DELETE", self._at("pulls", number, "merge"), object)

    def labelling(self, number: int, label: str) -> Labelling | None:
        path, found = self._at("issues", number, "timeline"), None
        for each in self.client.pages(path, _Happening):  # Without a page number, it comes whole.
            is_given = each.type == "label" and each.body == "1"
            if is_given and each.label and each.label.name.casefold() == label.casefold():
                found = Labelling(str(each.id), hub.user_of(each.user), each.created_at.timestamp())
        return found

    def _may_write(self, user: User) -> bool:
        """Gitea answers that only to an administrator, and even then overlooks a team's rights."""
        if user == self.me():
            return self.repository().may_push
        with suppress(RefusedError):
            path = self._at("collaborators", user.login, "permission")
            if self.client.get(path, hub.Permission).may_write:
                return True
        if user not in map(hub.user_of, self.client.get(self._at("assignees"), list[hub.Account])):
            return False
        try:
            teams = self.client.get(self._at("teams"), list[_Team])
        except RefusedError as error:
            return error.status == 405  # The owner is a person, so there are no teams.
        # The members of a team that only reads can be assigned too.
        writing = [team for team in teams if team.may_write]
        return writing == teams or any(self._is_in(team, user) for team in writing)

    def _is_in(self, team: _Team, user: User) -> bool:
        """Only its own members, and the organization's owners, may see who is in a team."""
        with suppress(NotFoundError, RefusedError):
            return bool(
                self.client.get(f"teams/{team.id}/members/{quote(user.login)}", hub.Account)
            )
        return False

    def _open(
        self, branch: str, base: str, title: str, text: str, draft: bool, fork: Address | None
    ) -> PullRequest:
        fields = {"head": self._head(branch, fork), "base": base, "title": title, "body": text}
        return self._pull(self.client.send("POST", self._at("pulls"), hub.Pull, fields))

    def _merge(self, number: int, head: str, method: MergeMethod) -> None:
        fields = {"Do": method, "head_commit_id": head}
        self.client.send("POST", self._at("pulls", number, "merge"), object, fields)

    def _is_resolved(self, notes: list[tuple[_LineNote, hub.Verdict]]) -> bool:
        """A later commit's comment on the same line number is not settled by an earlier one."""
        if not (settled := {review.commit_id for note, review in notes if note.resolver}):
            return False
        me = self.me()
        asking = (r for note, r in reversed(notes) if note.resolver or hub.user_of(note.user) != me)
        return next(asking).commit_id in settled

    def _notes(self, number: int, review: hub.Verdict) -> list[_LineNote]:
        path = self._at("pulls", number, "reviews", review.id, "comments")
        return self.client.get(path, list[_LineNote])

    def _review(
        self, number: int, comments: Sequence[Mapping[str, object]], **fields: str
    ) -> hub.Verdict:
        """If this call is cut off, Gitea keeps the comments so far as an unsent review."""
        path, texts = self._at("pulls", number, "reviews"), [each["body"] for each in comments]
        for review in self._verdicts(number):
            if review.state == "PENDING" and hub.user_of(review.user) == self.me():
                unsent = {review.body, *(note.body for note in self._notes(number, review))}
                if not unsent <= {*texts, fields.get("body"), "", None}:
                    raise RefusedError(
                        f"You have an unsent review of #{number}, which Gitea would send along. "
                        "Send or discard it there first.",
                        409,
                    )
                self.client.send("DELETE", f"{path}/{review.id}", object)
        return self.client.send("POST", path, hub.Verdict, {**fields, "comments": comments})


def _in_actions(url: str) -> str:
    return url.rpartition("/actions/")[2]
