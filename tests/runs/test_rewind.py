"""Going back to an earlier message, and returning to what that dropped."""

import json
from unittest import mock

import pytest

from forkyard import catalog
from forkyard.runs import actions
from forkyard.runs.events import RunRebased
from forkyard.runs.records import prompt_of
from forkyard.runs.rewind.actions import return_to, rewind
from forkyard.runs.rewind.cuts import Journey, cut_before
from forkyard.runs.rewind.versions import dropped_versions, messages_of
from forkyard.seats.conversation.entries import Entry
from forkyard.seats.conversation.retelling import within_budget
from forkyard.system.errors import ForkyardError
from forkyard.worker.steps import rewind as step
from tests.support.commands import forkyard, forkyard_json, wait_for
from tests.support.repos import commit_files, git
from tests.support.scripted import python_backend, rule, verdict

# The last such request of a prompt, which may retell earlier ones.
WRITE = r"^.*Write (?P<name>\w+)"
WRITES = rule(WRITE, {"write": "{{name}}.txt", "content": "x\n"}, {"say": "Made {{name}}."})


@pytest.fixture
def yard(yard):
    yard.author(WRITES)
    return yard


def messages(yard, run):
    with yard.ledger.read() as db:
        return messages_of(db, run.id)


def go_back(yard, run, number, text=None):
    return yard.do(rewind, run.id, messages(yard, run)[number - 1].seq, text)


def added(yard, run):
    status = git(yard.folder(run), "status", "--porcelain").splitlines()
    return [line.split()[-1] for line in status]


def test_a_message_that_waited_is_cut_where_its_turn_began():
    prompts = [Journey(1, True, 2, 3), Journey(5, True, 11, 12), Journey(6, True, 11, 12)]
    cut = cut_before(5, prompts, [10], (), 20)
    assert (cut.dropped, cut.again) == (((5, 6), (6, 7), (11, 20)), [5])


def test_a_message_in_the_middle_of_a_turn_takes_that_turn_back_too():
    cut = cut_before(5, [Journey(1, True, 2, 3), Journey(5, True, 6, 7)], [10], (), 20)
    assert (cut.dropped, cut.again) == (((1, 2), (2, 20)), [1, 5])


def test_a_task_that_no_model_had_read_is_sent_again():
    prompts = [
        Journey(1, True, 2, 12),
        Journey(4, True, is_discarded=True),
        Journey(5, True, 11, 12),
    ]
    assert cut_before(5, prompts, [10], (), 20).again == [1, 5]


def test_a_long_conversation_is_retold_with_all_that_the_user_said():
    def entry(kind, text):
        return Entry((1, 0), 0, kind, text=text * 100, by_user=kind == "prompt")

    entries = [entry("prompt", "a"), entry("said", "b"), entry("call", "c"), entry("said", "d")]
    assert [text[-1] for text in within_budget(entries, 350)] == ["]", "a", "b", "d"]
    assert [text[-1] for text in within_budget(entries, 1)] == ["]", "a"]


def test_files_conversation_and_outcome_go_back_and_can_be_returned_to(yard):
    run = yard.run("Write one")
    (yard.folder(run) / "mine.txt").write_text("before the second message\n")
    old = yard.reply(yard.reply(run, "Write two"), "Write three")
    (yard.folder(run) / "late.txt").write_text("not checked\n")

    new = go_back(yard, run, 2, "Write other")
    assert new.status == "approved"
    assert added(yard, run) == ["mine.txt", "one.txt", "other.txt"]
    assert [each.text for each in messages(yard, run)] == ["Write one", "Write other"]
    assert "two" not in forkyard("conversation", run.id).stdout
    assert "two" not in forkyard("conversation", run.id, "--reviewer").stdout

    back = yard.do(return_to, run.id, 1)
    assert (back.status, back.commit, back.tree) == ("approved", old.commit, old.tree)
    assert git(yard.repo, "rev-parse", back.branch) == old.commit
    assert added(yard, run) == ["late.txt", "mine.txt", "one.txt", "three.txt", "two.txt"]
    assert len(messages(yard, run)) == 3

    catalog.rebuild_tables(yard.ledger)
    assert yard.now(run) == back
    assert yard.do(return_to, run.id, 2).commit == new.commit
    with yard.ledger.read() as db:
        assert [each.number for each in dropped_versions(db, run.id)] == [3]


def test_the_same_tree_again_gets_no_credit_from_the_dropped_one(yard):
    first = yard.run("Write one", checks=["true"])
    yard.reviewer(verdict("ESCALATE: Is it?"))
    again = go_back(yard, first, 1, "No, Write one")
    assert (again.tree, again.status, again.commit) == (first.tree, "escalated", None)
    history = yard.history(again)
    assert (len(history.checks), len(history.reviews), history.commits) == (1, 1, [])
    with yard.ledger.read() as db:
        assert again.title == prompt_of(db, again.id) == "No, Write one"
    assert yard.do(return_to, first.id, 1).title == "Write one"


@pytest.mark.slow
def test_an_update_and_the_agents_own_commits_go_back_too(yard):
    run = yard.run("Write one", permissions="sandbox")
    yard.author(rule("^Commit", {"shell": "git add -A && git commit -qm Dropped"}), WRITES)
    yard.reply(run, "Commit")
    commit_files(yard.repo, {"later.txt": "x\n"})
    updated = yard.do(actions.update_from_target, run.id)
    new = go_back(yard, run, 2, "Write two")
    assert new.base_commit == run.base_commit == git(yard.folder(run), "rev-parse", "HEAD")
    assert git(yard.repo, "diff", "--name-only", run.base_commit, new.commit) == "one.txt\ntwo.txt"
    back = yard.do(return_to, run.id, 1)
    assert (back.base_commit, back.commit) == (updated.base_commit, updated.commit)
    assert "Dropped" in git(yard.folder(run), "log")


def test_commits_from_a_pull_requests_branch_are_never_dropped(yard):
    run = yard.start("Write one", here=True)
    yard.ledger.append(RunRebased(base_commit="a", took="b"), run.id)
    with pytest.raises(ForkyardError, match="would undo them"):
        go_back(yard, run, 1)
    assert yard.now(run).status == "queued"


def test_a_program_with_no_memory_is_told_only_what_was_kept(yard, tmp_path):
    heard = tmp_path / "heard"
    source = f"open({str(heard)!r}, 'w').write(t := open(0).read()); print(t[-9:][::-1])"
    run = yard.run("The task", author=python_backend("plain", source))
    yard.reply(run, "A wrong turn")
    go_back(yard, run, 2, "Go right")
    assert all(text in heard.read_text() for text in ("The task", "ksat ehT", "Go right"))
    assert "wrong" not in heard.read_text()
    yard.reply(run, "And on")
    assert "Go right" in heard.read_text() and "wrong" not in heard.read_text()
    go_back(yard, run, 1)
    assert heard.read_text() == "The task"


def test_going_back_before_the_agreement_takes_it_back(yard):
    yard.author(rule("", {"say": "A plan."}))
    run = yard.do(actions.agree_to_plan, yard.run("Think", plan_first=True).id)
    assert not go_back(yard, run, 2).planning
    assert go_back(yard, run, 2, "Think harder").awaits_agreement
    assert go_back(yard, run, 1, "Think anew").awaits_agreement


def test_a_rewind_that_was_cut_off_is_completed_before_anything_else(yard):
    old = yard.reply(yard.run("Write one"), "Write two")

    def cut_off(*arguments):
        restore(*arguments)
        raise ForkyardError("Cut off.")

    restore = step.restore_state
    with mock.patch.object(step, "restore_state", cut_off):
        run = go_back(yard, old, 2, "Write other")
    assert (run.status, run.tree, run.commit) == ("unfinished", None, None)
    with pytest.raises(ForkyardError, match="Resume the run first"):
        return_to(yard.ledger, run.id, 1)
    assert yard.reply(run, "And be quick").status == "approved"
    assert added(yard, run) == ["one.txt", "other.txt"]
    yard.do(return_to, run.id, 1)
    assert added(yard, run) == ["one.txt", "two.txt"]


def test_the_command_stops_a_working_author_and_outlives_a_killed_worker(yard):
    slow = rule("Dawdle$", {"write": "slow.txt", "content": "x\n"}, {"sleep": 300})
    yard.author(slow, WRITES)
    run = yard.run("Write one")
    assert "no message 2" in forkyard("rewind", run.id, "2", status=2).stderr
    assert "empty" in forkyard("rewind", run.id, "1", " ", status=2).stderr
    forkyard("reply", run.id, "Dawdle", "--detach")
    wait_for((yard.folder(run) / "slow.txt").exists)
    forkyard("rewind", run.id, "2", "--detach")
    wait_for(lambda: yard.now(run).worker and not yard.history(run).rewinds.due)
    yard.author(WRITES)
    yard.kill_worker(run)
    done = forkyard_json("rewind", run.id, "2", "Write two", "--model", "larger")
    assert (done["status"], yard.now(run).model) == ("approved", "larger")
    assert added(yard, run) == ["one.txt", "two.txt"]
    listed = forkyard_json("rewind", run.id)
    assert [each["text"] for each in listed["messages"]] == ["Write one", "Write two"]
    assert [each["version"] for each in listed["dropped"]] == [1, 2]


@pytest.mark.parametrize("backend", ["claude", "codex"])
@pytest.mark.slow
def test_a_real_agent_has_its_own_session_up_to_the_message_and_the_chosen_model(
    yard, model, backend
):
    steps = [{"shell": "echo made-$((6*7))-{{name}} | tee {{name}}.txt"}, {"say": "Did {{name}}."}]
    server = model([rule(WRITE, *steps)])
    run = yard.reply(yard.run("Write alpha", author=backend, permissions="sandbox"), "Write wrong")
    seq = messages(yard, run)[1].seq
    run = yard.do(
        rewind,
        run.id,
        seq,
        "Write gamma",
        "claude-opus-4-6" if backend == "claude" else "gpt-x",
        "low",
    )
    assert run.status == "approved", run.detail
    sent = json.dumps(server.last_body)
    assert all(text in sent for text in ("Write alpha", "made-42-alpha", "Did alpha.", '"low"'))
    assert not any(text in sent for text in ("Write wrong", "42-wrong", "The conversation so far"))
    assert server.last_body["model"] == run.model
    [total] = [each for each in forkyard_json("usage") if each["key"] == backend]
    assert total["input"] == 600


def test_the_command_tells_of_a_rewind_once(yard):
    run = yard.run("Write one")
    assert forkyard("rewind", run.id, "1").stderr.count("Rewound to here") == 1
