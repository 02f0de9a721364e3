"""What the mocks of GitHub and GitLab share: one repository's state, and a server on loopback.

They have the helpers of `gitea.Hosted`, but no git. A mock shows shapes, never real behaviour.
"""

import hashlib
import itertools
import json
import re
import threading
import traceback
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace as Item
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from forkyard.forges.addresses import Address
from forkyard.forges.finding import forge_at
from forkyard.forges.sites import Site
from tests.support.gitea import JOB

USERS = {"author": 1, "reviewer": 2, "stranger": 3}
WRITERS = ("author", "reviewer")
WHEN = "2026-01-02T03:04:05Z"
PAGE = 30  # Less than is asked for, so that a short list has pages.


@dataclass
class Answer(Exception):
    status: int
    body: object = None
    headers: dict = field(default_factory=dict)


def refuse(status, message):
    raise Answer(status, {"message": message})


def found(items, key):
    return items[key] if key in items else refuse(404, "Not Found")


def route(method, template):
    def mark(handler):
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", template)
        handler.route = method, template, pattern.replace("<branch>[^/]", "<branch>.")
        return handler

    return mark


class Loopback(ThreadingHTTPServer):
    """`answer(call)` gives an Answer. Each call is kept in `calls`, with its status."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.calls, self.faults = answer, [], []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        assert not self.faults, "\n".join(self.faults)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        parts, size = urlsplit(self.path), int(self.headers.get("Content-Length", 0))
        call = Item(method=self.command, path=parts.path, query=dict(parse_qsl(parts.query)))
        call.headers, call.fields = self.headers, json.loads(self.rfile.read(size) or "null")
        try:
            answer = self.server.answer(call)
        except Answer as refusal:
            answer = refusal
        except Exception:
            self.server.faults.append(traceback.format_exc())
            answer = Answer(500)
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        etag = f'"{hashlib.sha256(body).hexdigest()}"'
        is_same = answer.status == 200 and self.headers.get("If-None-Match") == etag
        call.status, body = (304, b"") if is_same else (answer.status, body)
        self.server.calls.append(call)
        self.send_response(call.status)
        for name, value in {"ETag": etag, "Content-Length": len(body), **answer.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, *_):
        pass


class MockForge(Loopback):
    kind = prefix = path = ""

    def __init__(self):
        super().__init__(self._dispatch)
        self.ids = itertools.count(5_000_000_000)  # Real ids have long passed 32 bits.
        self.branches, self.required, self.has_queue = {"main": "0" * 40}, {}, False
        self.pulls, self.issues, self.jobs, self.statuses, self.threads = {}, {}, {}, {}, {}
        self._routes = [f for name in dir(self) if hasattr(f := getattr(self, name), "route")]

    def forge(self, by="author"):
        url = f"{self.url}/{self.path}".replace("://", f"://{by}:token-of-{by}@")
        return forge_at(Site(self.url, self.kind), Address(self.url, self.path), url, Path.home())

    def push(self, branch, files):
        self.branches[branch] = self.pushed = self.new_commit()
        return self.pushed

    def protect(self, branch="main", checks=()):
        self.required[branch] = list(checks)

    def open_issue(self, title, text="", by="reviewer"):
        return self._add(self.issues, title=title, text=text, by=by, labels=[]).number

    def comment(self, number, text, by="reviewer"):
        found(self.issues | self.pulls, number).notes.append(note := self.new_note(text, by))
        return note

    def label(self, number, name, by="reviewer"):
        self.issues[number].labels.append(self.new_note(name, by))

    def set_status(self, commit, name, state, url=""):
        self.statuses[commit, name] = Item(id=next(self.ids), name=name, state=state, url=url)

    def play_job(self, log, passes):
        job = Item(id=next(self.ids), name=JOB, commit=self.pushed, log=log, passes=passes)
        self.jobs[job.id] = job

    def new_commit(self):
        return f"{next(self.ids):040x}"

    def new_note(self, text, by):
        return Item(id=next(self.ids), text=text, by=by)

    def new_pull(self, branch, base, **fields):
        state = {"state": "open", "reviews": [], "merge": None, "is_queued": False, "auto": False}
        return self._add(self.pulls, branch=branch, base=base, **state, **fields)

    def new_thread(self, pull, path, line, commit, note):
        thread = Item(id=f"T{note.id}", pull=pull, path=path, line=line, commit=commit)
        thread.notes, thread.is_resolved = [note], False
        self.threads[thread.id] = thread

    def open_pulls(self, branch=None):
        pulls = self.pulls.values()
        return [each for each in pulls if each.state == "open" and branch in (None, each.branch)]

    def open_issues(self, label):
        issues = reversed(self.issues.values())
        return [each for each in issues if not label or label in [n.text for n in each.labels]]

    def land(self, pull, by):
        pull.state, pull.merge, pull.merged_by = "merged", self.new_commit(), by
        pull.is_queued = False

    def checked(self, template, call, answer):
        return answer

    def _add(self, items, **fields):
        number = len(self.pulls) + len(self.issues) + 1
        items[number] = Item(number=number, notes=[], **fields)
        return items[number]

    def _dispatch(self, call):
        call.by = call.headers.get("Authorization", "").removeprefix("Bearer token-of-")
        if call.by not in USERS:
            refuse(401, "Bad credentials")
        for handler in self._routes:
            method, template, pattern = handler.route
            named = re.fullmatch(pattern, call.path.removeprefix(self.prefix))
            if named and method == call.method:
                parts = {
                    k: int(v) if v.isdigit() and len(v) < 20 else unquote(v)
                    for k, v in named.groupdict().items()
                }
                answer = handler(call, Item(**parts))
                answer = answer if isinstance(answer, Answer) else Answer(200, answer)
                return self.checked(template, call, self._paged(call, answer))
        raise AssertionError(f"The mock has no {call.method} {call.path}")

    def _paged(self, call, answer):
        if isinstance(answer.body, list):
            page = int(call.query.get("page", 1))
            if len(answer.body) > page * PAGE:
                query = urlencode(call.query | {"page": page + 1})
                answer.headers["Link"] = f'<{self.url}{call.path}?{query}>; rel="next"'
            answer.body = answer.body[(page - 1) * PAGE : page * PAGE]
        return answer
