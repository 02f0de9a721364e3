"""A real Gitea on loopback: one for each pytest process, with a repository for each test.

Its users are `author`, who owns the repositories, `reviewer`, who may write, and `stranger`.
"""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

from forkyard.forges.addresses import Address
from forkyard.forges.finding import forge_at
from forkyard.forges.sites import Site, confirm
from tests.support.agent_homes import SYSTEM_PATH
from tests.support.commands import wait_for
from tests.support.repos import commit_files, git

PROGRAM = Path(__file__).parents[2] / ".cache" / "gitea" / "bin" / "gitea"
PASSWORD = "not-a-secret-1"
CONFIG = """\
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$50
[cron.update_checker]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[log]
LEVEL = Warn
"""
WORKFLOW = {
    ".gitea/workflows/ci.yml": (
        "name: CI\non: [pull_request]\njobs:\n  test:\n    runs-on: played\n"
        "    steps:\n      - run: make test\n"
    )
}
JOB = "CI / test (pull_request)"  # The name of that workflow's check.


@contextmanager
def running_gitea():
    assert PROGRAM.exists(), "Gitea is missing. `python3 packaging/dev.py test` installs it."
    # Not below pytest's folder, which the user nobody cannot enter.
    with tempfile.TemporaryDirectory(prefix="gitea-", ignore_cleanup_errors=True) as folder:
        server = Server(Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.stop()


class Server:
    def __init__(self, folder):
        self.folder, self.tokens, self.names = folder, {}, itertools.count(1)
        self.http, self._process = httpx2.Client(timeout=120, trust_env=False), None
        self._options = {"cwd": folder, "env": {"HOME": str(folder), "PATH": SYSTEM_PATH}}
        try:
            os.link(PROGRAM, folder / "gitea")
        except OSError:
            shutil.copy(PROGRAM, folder / "gitea")
        if os.getuid() == 0:  # Gitea does not run as root.
            os.chown(folder, 65534, 65534)
            self._options |= {"user": 65534, "group": 65534, "extra_groups": []}

    def start(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        config = self.folder / "app.ini"
        config.write_text(CONFIG.format(port=port))
        config.chmod(0o666)  # Gitea adds its keys.
        with open(self.folder / "log.txt", "wb") as log:
            self._process = subprocess.Popen(
                ["./gitea", "-w", self.folder, "-c", config, "web"],
                **dict(self._options, stdin=subprocess.DEVNULL, stdout=log, stderr=log),
            )
        wait_for(self._is_up, 180)
        # Whoever signs up first administers the site, which would hide what others may not do.
        for user in ("admin0", "author", "reviewer", "stranger"):
            form = {"user_name": user, "email": f"{user}@example.invalid"}
            form |= {"password": PASSWORD, "retype": PASSWORD}
            self.http.post(f"{self.url}/user/sign_up", data=form)
            self.http.cookies.clear()
            self.tokens[user] = self.new_token(user, "tests")

    def stop(self):
        self.http.close()
        if self._process:
            self._process.kill()
            self._process.wait()

    def new_token(self, user, name):
        url, fields = f"{self.url}/api/v1/users/{user}/tokens", {"name": name, "scopes": ["all"]}
        return _json(self.http.post(url, json=fields, auth=(user, PASSWORD)))["sha1"]

    def revoke_token(self, user, name):
        url = f"{self.url}/api/v1/users/{user}/tokens/{name}"
        _json(self.http.delete(url, auth=(user, PASSWORD)))

    def api(self, method, path, fields=None, by="author"):
        headers = {"Authorization": f"Bearer {self.tokens[by]}"}
        url = f"{self.url}/api/v1/{path}"
        return _json(self.http.request(method, url, json=fields, headers=headers))

    def forge(self, path, by, folder):
        url = f"{self.url}/{path}".replace("://", f"://{by}:{self.tokens[by]}@")
        return forge_at(Site(self.url, "gitea"), Address(self.url, path), url, folder)

    def _is_up(self):
        assert self._process.poll() is None, (self.folder / "log.txt").read_text()
        with suppress(httpx2.TransportError):
            return self.http.get(f"{self.url}/api/healthz").is_success


class Hosted:
    """A checkout's repository on the server, as its `origin`. Git and Forkyard are `author`."""

    def __init__(self, server, checkout, home):
        self.server, self.checkout, self._runner = server, checkout, None
        self.path = f"author/shop{next(server.names)}"
        self.url = f"{server.url}/{self.path}"
        server.api("POST", "user/repos", {"name": self.path.partition("/")[2]})
        self.api("PUT", "collaborators/reviewer", {"permission": "write"})
        self.sign_in(home, server.tokens["author"])
        git(checkout, "config", "--global", "credential.helper", "store")
        confirm(server.url, "gitea")
        git(checkout, "remote", "add", "origin", f"{self.url}.git")
        git(checkout, "push", "--quiet", "--set-upstream", "origin", "main")
        wait_for(lambda: not self.api("GET", "")["empty"], 120)

    def sign_in(self, home, token):
        stored = self.server.url.replace("://", f"://author:{token}@")
        (home / ".git-credentials").write_text(f"{stored}\n")

    def api(self, method, path, fields=None, by="author"):
        """Below repos/OWNER/NAME/."""
        return self.server.api(method, f"repos/{self.path}/{path}".rstrip("/"), fields, by)

    def forge(self, by="author"):
        """Forkyard's own adapter, signed in as this user."""
        return self.server.forge(self.path, by, self.checkout)

    def push(self, branch, files, message="Change", start="main", by="reviewer"):
        """Someone else's commit, from a clone of their own. A new branch begins at `start`."""
        url = self.url.replace("://", f"://{by}:{self.server.tokens[by]}@")
        with tempfile.TemporaryDirectory(dir=self.checkout.parent) as folder:
            quiet = ("-c", "credential.helper=")  # Or git would keep their token as ours.
            git(folder, *quiet, "clone", "--quiet", url, ".")
            is_there = git(folder, "branch", "--remotes", "--list", f"origin/{branch}")
            git(
                folder, "checkout", "--quiet", "--detach", f"origin/{branch if is_there else start}"
            )
            commit = commit_files(Path(folder), files, message)
            git(folder, *quiet, "push", "--quiet", "origin", f"HEAD:refs/heads/{branch}")
        return commit

    def protect(self, branch="main", checks=(), approvals=0):
        rule = {"rule_name": branch, "required_approvals": approvals}
        rule |= {"enable_status_check": bool(checks), "status_check_contexts": list(checks)}
        self.api("POST", "branch_protections", rule)

    def open_issue(self, title, text="", by="reviewer"):
        return self.api("POST", "issues", {"title": title, "body": text}, by)["number"]

    def comment(self, number, text, by="reviewer"):
        self.api("POST", f"issues/{number}/comments", {"body": text}, by)

    def label(self, number, name, by="reviewer"):
        if name not in [each["name"] for each in self.api("GET", "labels")]:
            self.api("POST", "labels", {"name": name, "color": "#00aabb"})
        self.api("POST", f"issues/{number}/labels", {"labels": [name]}, by)

    def review(self, number, event="COMMENT", text="", lines=(), by="reviewer"):
        """`event` may be APPROVED or REQUEST_CHANGES. Each of `lines` is (path, line, text)."""
        comments = [
            {"path": path, "new_position": line, "body": body} for path, line, body in lines
        ]
        fields = {"event": event, "body": text, "comments": comments}
        self.api("POST", f"pulls/{number}/reviews", fields, by)

    def set_status(self, commit, name, state, url=""):
        """As an outside CI would. `state` is pending, success or failure."""
        self.api("POST", f"statuses/{commit}", {"context": name, "state": state, "target_url": url})

    def play_job(self, log, passes):
        """Wait for the next job of WORKFLOW, and end it as a runner would. Gives its commit."""
        if not self._runner:
            token = self.api("POST", "actions/runners/registration-token")["token"]
            runner = self._as_runner("Register", name="played", token=token, labels=["played"])
            self._runner = {f"x-runner-{key}": runner["runner"][key] for key in ("uuid", "token")}
        task = wait_for(lambda: self._as_runner("FetchTask").get("task"), 120)
        rows = [{"time": "2026-01-01T00:00:00Z", "content": line} for line in log.splitlines()]
        self._as_runner("UpdateLog", taskId=task["id"], rows=rows, noMore=True)
        result = "RESULT_SUCCESS" if passes else "RESULT_FAILURE"
        self._as_runner("UpdateTask", state={"id": task["id"], "result": result})
        return task["context"]["sha"]

    def _as_runner(self, call, **fields):
        url = f"{self.server.url}/api/actions/runner.v1.RunnerService/{call}"
        return _json(self.server.http.post(url, json=fields, headers=self._runner))


def _json(response):
    assert response.is_success, f"{response.url}: {response.status_code} {response.text[:500]}"
    return response.json() if response.content else None


def wait_gently(condition, seconds=240):
    """Each reading of a pull request has Gitea check it anew, and no merge is taken meanwhile."""
    pauses = (min(0.2 * 1.4**n, 10) for n in itertools.count())
    return wait_for(lambda: condition() or time.sleep(next(pauses)), seconds)
