"""A mock of GitHub Enterprise Server. Each call and answer must fit GitHub's own schemas."""

import graphql

from tests.support.github_schemas import SITES, graphql_schema, rest_schema
from tests.support.mock_forge import (
    USERS,
    WHEN,
    WRITERS,
    Answer,
    Item,
    MockForge,
    found,
    refuse,
    route,
)

REPO = "/repos/{owner}/{repo}"
PULL, ISSUE = f"{REPO}/pulls/{{pull_number}}", f"{REPO}/issues/{{issue_number}}"
STATES = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}


def account(login):
    return {"login": login, "id": USERS[login]}


def connection(items):
    def page(_, first, after=None):  # GitHub refuses a list without `first`.
        start = int(after or 0)
        more = {"hasNextPage": start + 1 < len(items), "endCursor": str(start + 1)}
        return {"nodes": items[start : start + 1], "pageInfo": more}

    return page


class MockGitHub(MockForge):
    kind, prefix, path = "github", "/api/v3", "author/shop"

    def checked(self, template, call, answer):
        if template.startswith(("/repos", "/user")):
            wholes = [
                rest_schema(s).check(template, call, answer.status, answer.body) for s in SITES
            ]
            answer.body = wholes[-1]
        return answer

    @route("GET", "/user")
    def user(self, call, at):
        return account(call.by) | {"user_view_type": "private"}

    @route("GET", REPO)
    def repository(self, call, at):
        rights = {"push": call.by in WRITERS}
        return self._repo() | {"permissions": rights, "allow_rebase_merge": False}

    @route("GET", f"{REPO}/branches/{{branch}}")
    def branch(self, call, at):
        found(self.branches, at.branch)
        checks = {"required_status_checks": {"contexts": self.required.get(at.branch, [])[1:]}}
        return {"protected": False, "protection": checks}

    @route("GET", f"{REPO}/rules/branches/{{branch}}")
    def rules(self, call, at):
        checks = [{"context": name} for name in self.required.get(at.branch, [])[:1]]
        rule = {"type": "required_status_checks", "parameters": {"required_status_checks": checks}}
        return [rule] if checks else []

    @route("GET", f"{REPO}/collaborators/{{username}}/permission")
    def permission(self, call, at):
        found(USERS, at.username)
        return {"permission": "write" if at.username in WRITERS else "read"}

    @route("POST", f"{REPO}/pulls")
    def open(self, call, at):
        fields = Item(**call.fields)
        if self.open_pulls(fields.head):
            refuse(422, "A pull request already exists.")
        said = {"title": fields.title, "text": fields.body, "draft": fields.draft, "by": call.by}
        return Answer(201, self._pull(self.new_pull(fields.head, fields.base, **said)))

    @route("GET", f"{REPO}/pulls")
    def list_pulls(self, call, at):
        owner, _, branch = call.query.get("head", "").partition(":")
        pulls = self.open_pulls(branch or None) if owner in ("", "author") else []
        return [{k: v for k, v in self._pull(p).items() if k != "merged_by"} for p in pulls]

    @route("GET", PULL)
    def get_pull(self, call, at):
        return self._pull(found(self.pulls, at.pull_number))

    @route("PATCH", PULL)
    def edit(self, call, at):
        pull = self.pulls[at.pull_number]
        pull.title, pull.text = (
            call.fields.get("title", pull.title),
            call.fields.get("body", pull.text),
        )
        return self._pull(pull)

    @route("PUT", f"{PULL}/merge")
    def merge(self, call, at):
        pull = self.pulls[at.pull_number]
        if pull.draft or pull.state != "open" or self.has_queue:
            refuse(405, "Pull Request is not mergeable")
        if call.fields["sha"] != self.branches[pull.branch]:
            refuse(409, "Head branch was modified. Review and try the merge again.")
        self.land(pull, call.by)
        return {"sha": pull.merge, "merged": True}

    @route("GET", f"{REPO}/commits/{{ref}}/check-runs")
    def check_runs(self, call, at):
        runs = [
            {"id": job.id, "name": job.name, "status": "completed", "output": {"title": None}}
            | {"conclusion": "success" if job.passes else "failure", "html_url": self._page(job.id)}
            | {"app": {"slug": "github-actions"}}
            for job in self.jobs.values()
            if job.commit == at.ref
        ]
        return {"check_runs": runs}

    @route("GET", f"{REPO}/commits/{{ref}}/status")
    def status(self, call, at):
        ours = [each for (commit, _), each in self.statuses.items() if commit == at.ref]
        return {
            "statuses": [{"context": s.name, "state": s.state, "target_url": s.url} for s in ours]
        }

    @route("GET", f"{REPO}/actions/jobs/{{job_id}}/logs")
    def log_link(self, call, at):
        return Answer(302, headers={"Location": f"{self.url}/logs/{at.job_id}"})

    @route("GET", "/logs/{job_id}")
    def log(self, call, at):
        lines = self.jobs[at.job_id].log.splitlines()
        return ("\ufeff" + "".join(f"2026-01-02T03:04:05.1234567Z {n}\r\n" for n in lines)).encode()

    @route("POST", f"{PULL}/reviews")
    def review(self, call, at):
        pull, fields = self.pulls[at.pull_number], Item(**call.fields)
        pull.reviews.append(review := self.new_note(fields.body, call.by))
        review.state, review.commit = STATES[fields.event], fields.commit_id
        for each in fields.comments:
            note = self.new_note(each["body"], call.by)
            self.new_thread(pull, each["path"], each["line"], fields.commit_id, note)
        return self._review(review)

    @route("GET", f"{PULL}/reviews")
    def reviews(self, call, at):
        return [*map(self._review, self.pulls[at.pull_number].reviews)]

    @route("GET", f"{PULL}/comments")
    def line_comments(self, call, at):
        threads = [each for each in self.threads.values() if each.pull.number == at.pull_number]
        return [self._note(note) for thread in threads for note in thread.notes]

    @route("GET", f"{ISSUE}/comments")
    def comments(self, call, at):
        return [*map(self._note, found(self.issues | self.pulls, at.issue_number).notes)]

    @route("POST", f"{ISSUE}/comments")
    def post(self, call, at):
        return Answer(201, self._note(self.comment(at.issue_number, call.fields["body"], call.by)))

    @route("GET", ISSUE)
    def issue(self, call, at):
        return self._issue(found(self.issues | self.pulls, at.issue_number))

    @route("GET", f"{REPO}/issues")
    def list_issues(self, call, at):
        return [
            *map(self._issue, [*self.open_pulls(), *self.open_issues(call.query.get("labels"))])
        ]

    @route("GET", f"{ISSUE}/events")
    def events(self, call, at):
        return [
            {"event": "labeled", "id": each.id, "created_at": WHEN, "actor": account(each.by)}
            | {"label": {"name": each.text}}
            for each in self.issues[at.issue_number].labels
        ]

    @route("POST", "/api/graphql")
    def graph(self, call, at):
        def setting(items, key, name, value):
            return lambda _, input: setattr(items[input[key]], name, value) or {}

        def reply(_, input):
            thread = self.threads[input["pullRequestReviewThreadId"]]
            thread.notes.append(note := self.new_note(input["body"], call.by))
            return {"comment": self._line_note(thread, note)}

        def enqueue(_, input):
            pull = pulls[input["pullRequestId"]]
            if input["expectedHeadOid"] != self.branches[pull.branch]:
                raise graphql.GraphQLError("The expected head does not match.")
            pull.is_queued = True
            return {}

        pulls = {f"P{number}": pull for number, pull in self.pulls.items()}
        nodes = {name: self._pull_node(pull) for name, pull in pulls.items()}
        nodes |= {name: self._thread_node(thread) for name, thread in self.threads.items()}
        root = {
            "node": lambda _, id: nodes[id],
            "markPullRequestReadyForReview": setting(pulls, "pullRequestId", "draft", False),
            "convertPullRequestToDraft": setting(pulls, "pullRequestId", "draft", True),
            "disablePullRequestAutoMerge": setting(pulls, "pullRequestId", "auto", False),
            "dequeuePullRequest": setting(pulls, "id", "is_queued", False),
            "resolveReviewThread": setting(self.threads, "threadId", "is_resolved", True),
            "addPullRequestReviewThreadReply": reply,
            "enqueuePullRequest": enqueue,
        }
        query = graphql.parse(call.fields["query"])
        assert not graphql.validate(graphql_schema(), query)
        variables = call.fields["variables"]
        return graphql.execute(graphql_schema(), query, root, variable_values=variables).formatted

    def _page(self, name):
        return f"{self.url}/{self.path}/{name}"

    def _repo(self):
        return {"full_name": self.path, "html_url": self._page(""), "default_branch": "main"}

    def _written(self, item):
        return {
            "number": item.number,
            "title": item.title,
            "body": item.text or None,
            "user": account(item.by),
            "updated_at": WHEN,
            "html_url": self._page(item.number),
            "state": "open" if getattr(item, "state", "open") == "open" else "closed",
        }

    def _pull(self, pull):
        ends = {"head": pull.branch, "base": pull.base}
        return self._written(pull) | {
            **{
                k: {"ref": b, "sha": self.branches[b], "repo": self._repo()}
                for k, b in ends.items()
            },
            "draft": pull.draft,
            "node_id": f"P{pull.number}",
            "merged_at": pull.merge and WHEN,
            "merge_commit_sha": pull.merge or "f" * 40,
            "merged_by": pull.merge and account(pull.merged_by),
            "auto_merge": {"merge_method": "squash"} if pull.auto else None,
        }

    def _issue(self, item):
        if item.number in self.pulls:
            return self._written(item) | {"pull_request": {"html_url": self._page(item.number)}}
        return self._written(item) | {"labels": [{"name": each.text} for each in item.labels]}

    def _note(self, note):
        fields = {"id": note.id, "body": note.text, "user": account(note.by)}
        return fields | {"html_url": self._page(note.id), "created_at": WHEN}

    def _review(self, review):
        fields = {"state": review.state, "commit_id": review.commit, "submitted_at": WHEN}
        return {k: v for k, v in self._note(review).items() if k != "created_at"} | fields

    def _pull_node(self, pull):
        threads = [self._thread_node(each) for each in self.threads.values() if each.pull is pull]
        queue = {"isMergeQueueEnabled": self.has_queue, "isInMergeQueue": pull.is_queued}
        return {"__typename": "PullRequest", "reviewThreads": connection(threads), **queue}

    def _thread_node(self, thread):
        is_outdated = thread.commit != self.branches[thread.pull.branch]
        return {
            "__typename": "PullRequestReviewThread",
            "id": thread.id,
            "path": thread.path,
            "line": None if is_outdated else thread.line,
            "originalLine": thread.line,
            "diffSide": "RIGHT",
            "isResolved": thread.is_resolved,
            "isOutdated": is_outdated,
            "comments": connection([self._line_note(thread, note) for note in thread.notes]),
        }

    def _line_note(self, thread, note):
        return {
            "id": f"C{note.id}",
            "body": note.text,
            "url": self._page(note.id),
            "createdAt": WHEN,
            "state": "SUBMITTED",
            "diffHunk": "@@ -0,0 +1,3 @@",
            "commit": {"oid": thread.commit},
            "originalCommit": {"oid": thread.commit},
            "author": {"__typename": "User", "login": note.by, "databaseId": USERS[note.by]},
        }
