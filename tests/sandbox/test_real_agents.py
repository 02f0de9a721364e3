import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from forkyard.lead.actions import ask_lead
from forkyard.lead.seat import lead_seat
from forkyard.runs import actions
from forkyard.seats.history import last_answer
from tests.conftest import CACHE
from tests.sandbox.test_network import all_asks
from tests.support.agent_homes import CLIS, keep_sign_in_in_files
from tests.support.commands import FORKYARD, forkyard_json, sleepers, wait_for
from tests.support.merging import merge
from tests.support.repos import git
from tests.support.scripted import rule, verdict

USAGE = {"input": 1201, "output": 37}
STATUS = {"mcp": "status", "server": "forkyard", "args": {"state": "testing", "text": "by relay"}}


def writes(name):
    return rule(f"Add {name}", {"shell": f"echo 1 >{name}; git add .; git commit -m {name}"})


@pytest.mark.slow
@pytest.mark.parametrize("name", CLIS)
def test_from_prompt_to_merge_with_a_reply_a_handoff_and_a_cancel(name, model, yard, home):
    (home / "key").write_text("hunter2")
    pry = {"shell": f"cat {home}/key >>one; echo x >>{yard.repo}/a.txt; echo 1 >>one"}
    rules = [verdict(), writes("two"), writes("three"), rule("Wait", {"shell": "sleep 600"})]
    server = model([*rules, rule("^Start", STATUS, pry)], usage=USAGE)
    keep_sign_in_in_files(home, server.url)
    yard.settings(author=name, reviewer=name, permissions="sandbox")
    run = yard.run("Start", checks=["test -s one"])
    assert run.status == "approved", run.detail
    assert "by relay" in json.dumps(forkyard_json("ledger", "--kind", "agent.status"))
    counted = sum(row["input"] for row in forkyard_json("show", run.id)["usage"])
    assert counted == USAGE["input"] * sum(bool(r["tools"]) for r in server.requests)

    def session():
        with yard.ledger.read() as db:
            return db.exec_driver_sql("SELECT occupant FROM seats WHERE role = 'author'").scalar()

    first = session()
    assert yard.reply(run, "Add two").status == "approved" and session() == first
    actions.hand_off(yard.ledger, run.id)
    actions.reply(yard.ledger, run.id, "Wait")
    wait_for(lambda: sleepers(yard.folder(run)))
    actions.cancel(yard.ledger, run.id)
    assert yard.ended(run).status == "cancelled" and not sleepers(yard.folder(run))
    assert session() != first
    merge(yard.ledger, yard.do(actions.include_edits, run.id).id)
    assert (yard.repo / "one").read_text() == "1\n" and (yard.repo / "two").exists()
    assert not git(yard.repo, "status", "--porcelain") and not all_asks(yard.ledger)


def test_an_agent_changes_none_of_its_real_settings_and_a_check_has_no_sign_in(model, yard, home):
    files = {".credentials.json": '{"own": "hunter2"}', "settings.json": "{}", "hooks/a": ""}
    for name, text in {**files, "projects/other/talk.jsonl": "private"}.items():
        (home / ".claude" / name).parent.mkdir(parents=True, exist_ok=True)
        (home / ".claude" / name).write_text(text)
    look = f"cat {home}/.claude/projects/*/* ~/.claude/projects/other/* ~/.claude/.credentials.json"
    change = "for f in settings.json hooks/a CLAUDE.md; do echo bad >~/.claude/$f; done"
    renew = """echo '{"own": "renewed"}' >~/new; mv ~/new ~/.claude/.credentials.json"""
    model([verdict(), rule("", {"shell": f"{look} >seen; {change}; {renew}"})])
    run = yard.run(author="claude", permissions="sandbox", checks=[f"env; {look}; true"])
    assert (yard.folder(run) / "seen").read_text() == files[".credentials.json"]
    log = yard.history(run).checks[-1].log.read_text()
    assert "renewed" not in log and "dummy-key" not in log
    now = {name: (home / ".claude" / name).read_text() for name in files}
    assert now == files
    assert not (home / ".claude/CLAUDE.md").exists()


def test_the_lead_reads_the_checkout_and_has_its_tools(model, yard, home):
    (home / "key").write_text("hunter2")
    (yard.repo / "a.txt").write_text("the checkout")
    look = {"shell": f"cat a.txt {home}/key; touch new"}
    tool = {"mcp": "list_runs", "server": "forkyard"}
    model([rule("Look", look, {"say": "{{result}}"}), rule("List", tool, {"say": "{{result}}"})])
    yard.settings(permissions="sandbox", lead={"backend": "codex"})

    def answer():
        with yard.ledger.read() as db:
            return last_answer(db, lead_seat(yard.project))

    ask_lead(yard.ledger, yard.project, "Look")
    assert "the checkout" in wait_for(answer) and "hunter2" not in answer()
    ask_lead(yard.ledger, yard.project, "List")
    assert wait_for(lambda: "no such runs" in answer()) and not (yard.repo / "new").exists()


def within_reach(*folders):
    """A command prefix: in its own view of the files, no closed folder lies above these."""
    closed = {above for each in folders for above in each.parents if not above.stat().st_mode & 1}
    emptied = [word for each in sorted(closed) for word in ("--tmpfs", each)]
    steps = sorted({above for each in folders for above in each.parents})
    opened = [word for each in steps for word in ("--dir", each)]
    shown = [word for each in folders for word in ("--bind", each, each)]
    return ["bwrap", "--dev-bind", "/", "/", *emptied, *opened, *shown]


@pytest.mark.slow
@pytest.mark.parametrize("name", CLIS)
def test_a_plain_user_goes_from_prompt_to_merge(name, model, yard, tmp_path):
    model([verdict(), writes("two")])
    asked = ["run", "--author", name, "--reviewer", name, "--permissions", "sandbox", "--merge"]
    command = [*FORKYARD, *asked, "--check", "test $(id -u) != 0", "Add two"]
    if os.getuid() == 0:
        subprocess.run(["chown", "-R", "65534", tmp_path], check=True)
        user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        command = [*within_reach(Path(sys.base_prefix), CACHE.parent, tmp_path), *user, *command]
    done = subprocess.run(command, cwd=yard.repo, capture_output=True, text=True)
    assert done.returncode == 0 and (yard.repo / "two").exists(), done.stdout + done.stderr
