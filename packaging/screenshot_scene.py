"""A week of work on the demo's shop, for the screenshots.

The runs are real, and so are the `claude` and `codex` programs. Their model is the tests' scripted
server, so the words and the token counts come from this file.
"""

import json
import os
import shutil
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

from forkyard.goals.actions import create_goal
from forkyard.goals.events import TaskSpec
from forkyard.goals.records import Goal
from forkyard.ledger.store import Ledger
from forkyard.merging.driver import drive_queue
from forkyard.merging.requests import enqueue
from forkyard.projects.opening import open_project
from forkyard.projects.registry import Project
from forkyard.projects.settings import private_file
from forkyard.runs import actions
from forkyard.runs.queue.merge_entries import MergeOptions
from forkyard.runs.records import Run
from forkyard.runs.start.request import Request
from forkyard.samples import demo
from forkyard.settings.files import edit_file
from forkyard.settings.toml_text import user_file
from forkyard.system import folders, locks, supervision
from forkyard.worker.process import work_on
from tests.support.agent_homes import agent_environment, limit_headers
from tests.support.model_server import ModelServer
from tests.support.repos import commit_files, make_repo
from tests.support.scripted import MARKER, rule

AGENTS = Path(__file__).parent.parent / ".cache" / "agents" / "node_modules" / ".bin"
HOUR = 3600
REVIEWERS = {"claude": "codex", "codex": "claude"}
# Hours ago, author, task, the module that it writes, and its size in lines and in tokens.
MERGED = (
    (192, "claude", "Validate postcodes at checkout", "postcodes", 31),
    (168, "codex", "Add a health endpoint", "health", 18),
    (120, "claude", "Export orders as CSV", "export", 52),
    (96, "codex", "Send receipts in the buyer's language", "receipts", 38),
    (72, "claude", "Expire abandoned baskets", "baskets", 24),
    (48, "claude", "Show stock levels on the product page", "stock", 44),
    (24, "codex", "Fix rounding in VAT totals", "vat", 29),
)
REJECTED = "Cache the price list"
RACE = "Paginate the orders endpoint"
BLOCKED = "Upgrade to SQLAlchemy 2.1"
WORKING = "Explain why checkout is slow"
GOAL = "Gift cards"
# Each task's name, its module, and those that it comes after. The last ones never end.
TASKS = (
    ("Table and migration", "cards", ()),
    ("Issue and look up cards", "issuing", ("Table and migration",)),
    ("Redeem at checkout", None, ("Issue and look up cards",)),
    ("Email the card's code", None, ("Issue and look up cards",)),
    ("Document gift cards", None, ("Redeem at checkout", "Email the card's code")),
)
_SLICED = """\
def page(orders, number, size=50):
    return orders[number * size : (number + 1) * size]
"""
_BY_CURSOR = '''\
"""Pages of orders that stay whole while new orders arrive."""

PAGE_SIZE = 50


def page(orders, after=0):
    rest = [order for order in orders if order.id > after]
    shown = rest[:PAGE_SIZE]
    return shown, shown[-1].id if len(rest) > PAGE_SIZE else None
'''


@dataclass(frozen=True)
class Scene:
    ledger: Ledger
    project: Project
    approved: Run
    blocked: Run
    working: Run
    goal: Goal

    def start_race(self) -> list[Run]:
        request = Request(RACE, attempts=1)
        return actions.start_race(self.ledger, self.project, request, list(REVIEWERS))


def open_shop(root: Path, stack: ExitStack) -> tuple[Ledger, Project]:
    """Replaces this process's environment, so that nothing of the user's is read."""
    claude, codex = (stack.enter_context(ModelServer(_script(name))) for name in REVIEWERS)
    environment = agent_environment(root / "home", codex.url, AGENTS)
    os.environ.clear()
    os.environ.update(environment, ANTHROPIC_BASE_URL=claude.url, FORKYARD_HOME=str(root / "yard"))
    edit_file(user_file(), {("usage", "read_transcripts"): False, ("max_parallel",): 8})
    ledger = Ledger()
    project = open_project(ledger, _shop(root / "shop"))
    checks = {"test": "python3 -B -m unittest", "syntax": "python3 -m tabnanny shop"}
    listed = [{"name": name, "cmd": cmd} for name, cmd in checks.items()]
    edit_file(private_file(project), {("checks",): listed})
    return ledger, project


def stage(root: Path, stack: ExitStack) -> Scene:
    ledger, project = open_shop(root, stack)

    def request(prompt: str, author: str, attempts: int = 2) -> Request:
        return Request(prompt, author, REVIEWERS[author], attempts=attempts)

    def finish(hours_ago: float, asked: Request, *, merged: bool = False) -> Run:
        earlier = Ledger(lambda: time.time() - hours_ago * HOUR)
        # This process is the worker, as it has the earlier clock. So no supervisor may start.
        with mock.patch.multiple(supervision, lend_environment=mock.Mock(), environments_of=_own):
            run = actions.start_run(earlier, project, asked)
            with locks.named_lock(supervision.worker_lock("run", run.id)):
                work_on(earlier, run.id)
            if merged:
                enqueue(earlier, run.id, MergeOptions())
                drive_queue(earlier, project.id)
        earlier.close()
        return run

    edit_file(user_file(), {("evidence", "seconds"): 0})  # No picture shows these runs' probes.
    for hours_ago, author, prompt, _, _ in MERGED:
        finish(hours_ago, request(prompt, author), merged=True)
    finish(3, request(REJECTED, "codex", attempts=1))
    edit_file(user_file(), {("evidence", "seconds"): None})
    approved = finish(0.25, request(demo.PROMPT, "claude"))
    working = actions.start_run(ledger, project, request(WORKING, "codex"))
    asking = replace(request(BLOCKED, "claude"), permissions="ask")
    blocked = actions.start_run(ledger, project, asking)
    tasks = [TaskSpec(name=name, prompt=name, after=after) for name, _, after in TASKS]
    asked = replace(request(GOAL, "claude"), permissions="sandbox", budget_usd=20)
    goal = create_goal(ledger, project, asked, tasks, agreed=True)
    return Scene(ledger, project, approved, blocked, working, goal)


def _own(run_ids: list[str]) -> dict[str, dict[str, str]]:
    return {run_id: dict(os.environ) for run_id in run_ids}


def _shop(folder: Path) -> Path:
    make_repo(folder, {".gitignore": "__pycache__/\n"})
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(folders.resource("demo", "project"), folder, ignore=skipped, dirs_exist_ok=True)
    commit_files(folder, {}, "Deliver webhooks")
    return folder


def _script(backend: str) -> dict[str, object]:
    def of_the_demo(role: str) -> list[object]:
        return json.loads(folders.resource("demo", f"{role}.json").read_bytes())["rules"][:-1]

    def writing(prompt: str, path: str, content: str, thousands: int = 12) -> object:
        usage = {"input": thousands * 1000, "output": thousands * 130}
        return rule(prompt, {"write": path, "content": content}, {"say": "Done."}, usage=usage)

    refusal = "{{marker}} REJECT: An order that arrives between two requests shifts every page."
    rules = [
        *of_the_demo("reviewer"),
        rule(rf"number \* size.*{MARKER}", {"say": refusal}),
        rule(MARKER, {"say": "{{marker}} APPROVE"}),
        *of_the_demo("author"),
        *(writing(task, f"shop/{name}.py", "pass\n" * k, k) for *_, task, name, k in MERGED),
        writing(REJECTED, "tests/test_prices.py", "from shop.prices import cached_prices\n"),
        *(writing(f"^{task}", f"shop/{name}.py", "pass\n" * 64) for task, name, _ in TASKS if name),
        *(rule(f"^{task}", {"sleep": 1800}) for task, name, _ in TASKS if not name),
        writing(RACE, "shop/pages.py", _BY_CURSOR if backend == "claude" else _SLICED),
        rule(BLOCKED, {"shell": "pip install -U sqlalchemy", "usage": {"cache_read": 52_000}}),
        rule(
            WORKING, {"read": "shop/webhooks.py", "usage": {"cache_read": 150_000}}, {"sleep": 1800}
        ),
    ]
    usage = {"input": 2400, "output": 320, "cache_read": 14_000}
    limits = limit_headers(62 if backend == "claude" else 34, int(time.time()) + 2 * HOUR)
    return {"usage": usage, "headers": limits, "rules": rules}
