"""A mock of GitLab, after its documentation. No schema holds it."""

import re

from tests.support.mock_forge import USERS, WHEN, WRITERS, Answer, MockForge, found, refuse, route

PROJECT = "/projects/{project}"
REQUEST, ISSUE = f"{PROJECT}/merge_requests/{{iid}}", f"{PROJECT}/issues/{{iid}}"
SYSTEM_NOTE = {"id": 1, "body": "added 1 commit", "created_at": WHEN, "system": True}


def account(login):
    return {"username": login, "id": USERS[login]}


class MockGitLab(MockForge):
    kind, prefix, path = "gitlab", "/api/v4", "group/sub/shop"

    def checked(self, template, call, answer):
        assert re.match(r"/api/v4/(user$|projects/(7|group%2Fsub%2Fshop)(/|$))", call.path)
        for key in ("body", "description"):
            assert not re.search(r"^/\w+", (call.fields or {}).get(key, ""), re.MULTILINE)
        return answer

    @route("GET", "/user")
    def user(self, call, at):
        return account(call.by)

    @route("GET", PROJECT)
    def project(self, call, at):
        return {
            "id": 7,
            "web_url": self._page(""),
            "default_branch": "main",
            "merge_method": "merge",
            "squash_option": "default_off",
            "only_allow_merge_if_pipeline_succeeds": any(self.required.values()),
            "merge_trains_enabled": self.has_queue,
        }

    @route("GET", f"{PROJECT}/repository/branches/{{name}}")
    def branch(self, call, at):
        found(self.branches, at.name)
        return {"protected": at.name in self.required}

    @route("GET", f"{PROJECT}/members/all/{{id}}")
    def member(self, call, at):
        return found({USERS[name]: {"access_level": 30} for name in WRITERS}, at.id)

    @route("POST", f"{PROJECT}/merge_requests")
    def open(self, call, at):
        fields = call.fields
        if self.open_pulls(fields["source_branch"]):
            refuse(409, ["Another open merge request already exists for this source branch"])
        said = {"title": fields["title"], "text": fields["description"], "by": call.by}
        pull = self.new_pull(fields["source_branch"], fields["target_branch"], **said)
        return Answer(201, self._request(pull))

    @route("GET", f"{PROJECT}/merge_requests")
    def list_requests(self, call, at):
        return [*map(self._request, self.open_pulls(call.query.get("source_branch")))]

    @route("GET", REQUEST)
    def one_request(self, call, at):
        """Its pipeline runs on a trial merge, and stays until a newer commit has one."""
        pull = found(self.pulls, at.iid)
        commits = [job.commit for job in self.jobs.values()] + [sha for sha, _ in self.statuses]
        pipeline = commits and {"id": 9, "project_id": 7, "sha": f"merge-{max(commits)}"}
        pipeline = pipeline and pipeline | {
            "status": "failed",
            "web_url": self._page("pipelines/9"),
        }
        refs = {"base_sha": "0" * 40, "start_sha": "0" * 40, "head_sha": self.branches[pull.branch]}
        return self._request(pull) | {"head_pipeline": pipeline or None, "diff_refs": refs}

    @route("PUT", REQUEST)
    def edit(self, call, at):
        pull = self.pulls[at.iid]
        pull.title = call.fields.get("title", pull.title)
        pull.text = call.fields.get("description", pull.text)
        return self._request(pull)

    @route("PUT", f"{REQUEST}/merge")
    def merge(self, call, at):
        self.land(pull := self._mergeable(call, at), call.by)
        return self._request(pull)

    @route("POST", f"{PROJECT}/merge_trains/merge_requests/{{iid}}")
    def board(self, call, at):
        self._mergeable(call, at).is_queued = True
        return Answer(201, [])

    @route("POST", f"{REQUEST}/cancel_merge_when_pipeline_succeeds")
    def cancel(self, call, at):
        self.pulls[at.iid].is_queued = self.pulls[at.iid].auto = False
        return Answer(201, {})

    @route("GET", f"{PROJECT}/repository/commits/{{sha}}")
    def commit(self, call, at):
        return {"parent_ids": ["0" * 40, at.sha.removeprefix("merge-")]}

    @route("GET", f"{PROJECT}/pipelines/{{id}}/jobs")
    def list_jobs(self, call, at):
        return [
            {"id": job.id, "name": job.name, "status": "success" if job.passes else "failed"}
            | {"web_url": self._page(f"jobs/{job.id}"), "allow_failure": False}
            for job in self.jobs.values()
        ]

    @route("GET", f"{PROJECT}/pipelines/{{id}}/bridges")
    def bridges(self, call, at):
        return []

    @route("GET", f"{PROJECT}/repository/commits/{{sha}}/statuses")
    def list_statuses(self, call, at):
        return self.list_jobs(call, at) + [
            {"id": each.id, "name": each.name, "target_url": each.url}
            | {"status": each.state.replace("failure", "failed")}
            for each in self.statuses.values()
        ]

    @route("GET", f"{PROJECT}/jobs/{{id}}/trace")
    def trace(self, call, at):
        start, end = (f"\x1b[0Ksection_{each}:1:step_script\r\x1b[0K" for each in ("start", "end"))
        return f"{start}{self.jobs[at.id].log}\n{end}\n".encode()

    @route("GET", f"{REQUEST}/approvals")
    def approvals(self, call, at):
        return {"approved_by": [{"user": account(by)} for by in self.pulls[at.iid].reviews]}

    @route("GET", f"{REQUEST}/reviewers")
    def reviewers(self, call, at):
        return [{"user": account("reviewer"), "state": "unreviewed", "created_at": WHEN}]

    @route("POST", f"{REQUEST}/approve")
    def approve(self, call, at):
        self.pulls[at.iid].reviews.append(call.by)
        return Answer(201, {})

    @route("GET", f"{REQUEST}/discussions")
    def discussions(self, call, at):
        pull = self.pulls[at.iid]
        alone = [SYSTEM_NOTE, *map(self._note, pull.notes)]
        listed = [{"id": f"D{n['id']}", "individual_note": True, "notes": [n]} for n in alone]
        for thread in (each for each in self.threads.values() if each.pull is pull):
            place = {"head_sha": thread.commit, "new_path": thread.path, "new_line": thread.line}
            shared = {"position": place | {"old_line": None}, "resolved": thread.is_resolved}
            notes = [self._note(note) | shared for note in thread.notes]
            listed.append({"id": thread.id, "individual_note": False, "notes": notes})
        return listed

    @route("POST", f"{REQUEST}/discussions")
    def discuss(self, call, at):
        place, note = call.fields["position"], self.new_note(call.fields["body"], call.by)
        assert {"base_sha", "start_sha", "position_type", "old_path"} <= set(place)
        where = place["new_path"], place["new_line"], place["head_sha"]
        self.new_thread(self.pulls[at.iid], *where, note)
        return Answer(201, {})

    @route("POST", f"{REQUEST}/discussions/{{id}}/notes")
    def reply(self, call, at):
        self.threads[at.id].notes.append(note := self.new_note(call.fields["body"], call.by))
        return Answer(201, self._note(note))

    @route("PUT", f"{REQUEST}/discussions/{{id}}")
    def resolve(self, call, at):
        self.threads[at.id].is_resolved = call.fields["resolved"]
        return {}

    @route("POST", f"{REQUEST}/notes")
    def post(self, call, at):
        return Answer(201, self._note(self.comment(at.iid, call.fields["body"], call.by)))

    @route("GET", ISSUE)
    def issue(self, call, at):
        return self._issue(found(self.issues, at.iid))

    @route("GET", f"{PROJECT}/issues")
    def list_issues(self, call, at):
        return [*map(self._issue, self.open_issues(call.query.get("labels")))]

    @route("GET", f"{ISSUE}/notes")
    def notes(self, call, at):
        notes = [SYSTEM_NOTE, *map(self._note, self.issues[at.iid].notes)]
        return notes if call.query.get("sort") == "asc" else notes[::-1]

    @route("GET", f"{ISSUE}/resource_label_events")
    def label_events(self, call, at):
        return [
            {"id": each.id, "action": "add", "created_at": WHEN, "user": account(each.by)}
            | {"label": {"name": each.text}}
            for each in self.issues[at.iid].labels
        ]

    def _mergeable(self, call, at):
        pull = self.pulls[at.iid]
        if call.by not in WRITERS:
            refuse(401, "401 Unauthorized")
        if pull.title.startswith("Draft:") or pull.state != "open":
            refuse(405, "405 Method Not Allowed")
        if call.fields["sha"] != self.branches[pull.branch]:
            refuse(409, "SHA does not match HEAD of source branch")
        return pull

    def _page(self, name):
        return f"{self.url}/{self.path}/-/{name}"

    def _written(self, item, kind):
        return {
            "iid": item.number,
            "title": item.title,
            "description": item.text or None,
            "author": account(item.by),
            "web_url": self._page(f"{kind}/{item.number}"),
            "state": getattr(item, "state", "open").replace("open", "opened"),
            "updated_at": WHEN,
        }

    def _request(self, pull):
        return self._written(pull, "merge_requests") | {
            "source_branch": pull.branch,
            "target_branch": pull.base,
            "source_project_id": 7,
            "target_project_id": 7,
            "sha": self.branches[pull.branch],
            "draft": pull.title.startswith("Draft:"),
            "squash_commit_sha": pull.merge,
            "merge_user": pull.merge and account(pull.merged_by),
            "merge_when_pipeline_succeeds": pull.is_queued or pull.auto,
        }

    def _issue(self, item):
        return self._written(item, "issues") | {"labels": [each.text for each in item.labels]}

    def _note(self, note):
        return {"id": note.id, "body": note.text, "author": account(note.by), "created_at": WHEN}
