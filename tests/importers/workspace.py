"""An ostraka workspace, as its format describes one."""

import json

from tests.support.repos import commit_files, git, make_repo
from tests.usage.helpers import lines


class Workspace:
    def __init__(self, folder):
        self.folder = folder
        self.repo = make_repo(folder / "repositories" / "shop")

    def add_run(self, run_id, files=(), **changes):
        record = {
            "run_id": run_id,
            "task_id": run_id.rpartition("-")[0],
            "prompt": "Fix login",
            "author": "ann",
            "adapter": "codex",
            "repository": "shop",
            "started_at": "2026-09-10T10:15:00Z",
            "finished_at": "2026-09-10T10:16:00Z",
            "checks": [{"name": "test", "cmd": "pytest", "exit_code": 0, "stdout": "3 passed"}],
            "approval": {"reviewer": "bob", "verdict": "Approve"},
            "usage": [{"adapter": "codex", "role": "author", "total": 3100}],
            "outcome": "approved",
            "added_later": {"unknown": True},
        }
        events = lines({"kind": "message", "text": "On it."}, {"kind": "finished"})
        folder = self.folder / ".ostraka" / "runs" / run_id
        folder.mkdir(parents=True, exist_ok=True)
        contents = {"record.json": record | changes, "events.jsonl": events, **dict(files)}
        for name, content in contents.items():
            if content is not None:
                raw = content if isinstance(content, bytes) else json.dumps(content).encode()
                (folder / name).write_bytes(raw)
        return folder

    def commit(self, run_id, prefix="ostraka"):
        git(self.repo, "checkout", "--quiet", "-b", f"{prefix}/{run_id}")
        commit = commit_files(self.repo, {"a.txt": f"{run_id}\n"}, f"Fix\n\nRun: {run_id}")
        git(self.repo, "checkout", "--quiet", "main")
        return commit
