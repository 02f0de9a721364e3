"""Importing ostraka's run folders."""

import json
import shutil

import pytest

from forkyard.catalog import rebuild_tables
from forkyard.importers.ostraka.importer import import_workspace
from forkyard.runs.changes import change_of
from forkyard.runs.history import history_of
from forkyard.runs.records import list_runs
from forkyard.usage.amounts import Tokens
from tests.importers.workspace import Workspace
from tests.support.commands import forkyard, forkyard_json
from tests.support.repos import git
from tests.usage.helpers import codex, codex_record, lines

ONE, TWO, THREE = "t7-1-20260910T101500Z", "a-20260911T101500Z", "t10-20260909T101500Z"
REJECTED = {"reviewer": "bob", "verdict": {"Reject": {"reason": "Too broad"}}}
ESCALATION = {"escalation.json": {"reviewer": "bob", "said": "Is this meant?", "at": "now"}}


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


def runs_in(ledger):
    with ledger.read() as db:
        return list_runs(db)


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_imported_runs_keep_their_ids_and_show_in_the_list_diff_and_usage(workspace, ledger):
    workspace.add_run(ONE)
    workspace.add_run(TWO, outcome="rejected", approval=REJECTED)
    workspace.add_run(THREE, {"record.json": b'{"run_id": "t'})
    commit = workspace.commit(ONE)
    before = files_in(workspace.folder)
    done = forkyard("import", "ostraka", workspace.folder)
    assert done.stdout == "Imported 3 runs.\n" and "record.json" in done.stderr
    runs = forkyard_json("runs", cwd=workspace.repo)
    assert [(run["id"], run["status"], run["commit"]) for run in runs] == [
        (TWO, "rejected", None),
        (ONE, "approved", commit),
        (THREE, "unfinished", None),
    ]
    assert runs[1]["checks"] == [{"name": "test", "exit_code": 0}]
    assert f"+{ONE}" in forkyard("diff", "t7").stdout
    [row] = forkyard_json("usage")
    assert (row["key"], row["runs"], row["total"], row["input"]) == ("codex", 2, 6200, None)
    [score] = [each for each in forkyard_json("usage", "--scorecard") if each["backend"] == "codex"]
    assert (score["runs"], score["approved_first"], score["tracked"]) == (2, 1, 0)
    assert files_in(workspace.folder) == before


def test_importing_twice_or_from_a_copy_changes_nothing(workspace, ledger, tmp_path):
    workspace.add_run(ONE, {"findings.json": [{"at": "a.txt:1", "said": "Hm"}]})
    workspace.add_run(TWO, {"record.json": None})
    workspace.commit(ONE)
    import_workspace(ledger, workspace.folder)
    last, runs = ledger.last_seq(), runs_in(ledger)
    assert import_workspace(ledger, workspace.folder / ".ostraka").unchanged == [ONE, TWO]
    assert ledger.last_seq() == last
    import_workspace(ledger, shutil.copytree(workspace.folder, tmp_path / "copy"))
    rebuild_tables(ledger)
    assert runs_in(ledger) == runs
    with ledger.read() as db:
        assert history_of(db, ONE).reviews[-1].findings[0].place == "a.txt:1"


def test_a_run_that_ended_since_is_brought_up_to_date(workspace, ledger, history):
    workspace.add_run(ONE, outcome=None)
    import_workspace(ledger, workspace.folder)
    folder = workspace.add_run(ONE)
    assert import_workspace(ledger, workspace.folder).updated == [ONE]
    (folder / "record.json").write_text("{")
    assert import_workspace(ledger, workspace.folder).unchanged == [ONE]
    assert [run.status for run in runs_in(ledger)] == ["approved"]
    assert history.total() == Tokens(total=3100)


def test_a_branch_counts_only_if_its_head_names_the_run(workspace, ledger):
    workspace.add_run(ONE)
    workspace.add_run(TWO, outcome="rejected")
    commit = workspace.commit(ONE, prefix="promoted")
    git(workspace.repo, "branch", f"ostraka/{ONE}", "main")
    git(workspace.repo, "branch", f"ostraka/{TWO}", commit)
    import_workspace(ledger, workspace.folder)
    assert change_of(ledger, ONE).new == commit and change_of(ledger, TWO) is None


@pytest.mark.parametrize(
    ("files", "record", "expected"),
    [
        ({}, {"approval": REJECTED}, ("rejected", "review_rejected", "Too broad")),
        ({}, {"checks": [{"exit_code": None}]}, ("rejected", "checks_failed", "")),
        (ESCALATION, {}, ("escalated", None, "Is this meant?")),
        (
            ESCALATION | {"decision.json": {"by": "cy", "approved": True, "reason": "Yes"}},
            {},
            ("approved", None, "cy approved it: Yes"),
        ),
        (
            {"events.jsonl": lines({"kind": "error", "message": "No key"}, b'{"kind": "mes')},
            {"outcome": "failed", "checks": None, "usage": None, "prompt": None},
            ("failed", None, "No key"),
        ),
    ],
)
def test_outcomes(workspace, ledger, files, record, expected):
    workspace.add_run(ONE, files, **{"outcome": "rejected", "approval": None, **record})
    import_workspace(ledger, workspace.folder)
    assert [(run.status, run.reason, run.detail) for run in runs_in(ledger)] == [expected]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_record_that_windows_saved_reads_the_same(workspace, ledger, encoding):
    path = workspace.add_run(ONE, prompt="Größe") / "record.json"
    text = json.dumps(json.loads(path.read_bytes()), indent=2, ensure_ascii=False)
    path.write_text(text, encoding=encoding, newline="\r\n")
    assert import_workspace(ledger, workspace.folder).warnings == []
    assert [(run.title, run.status) for run in runs_in(ledger)] == [("Größe", "approved")]


def test_a_record_cannot_name_a_place_outside_the_data_folder(workspace, ledger):
    workspace.add_run(ONE, repository="../..")
    path = workspace.folder / ".ostraka/runs" / ONE / "record.json"
    path.write_text(path.read_text().replace(ONE, "../../escape"))
    result = import_workspace(ledger, workspace.folder)
    assert result.imported == [ONE] and "No git repository" in result.warnings[0]


def test_an_imported_run_whose_agent_left_a_transcript_counts_once(workspace, ledger, history):
    workspace.add_run(ONE)
    import_workspace(ledger, workspace.folder)
    place = codex("session_meta", id="t1", cwd=f"/somewhere/.ostraka/worktrees/{ONE}")
    history.write("codex", place, codex_record("r1", 3000, output_tokens=100))
    assert history.total() == Tokens(3000, 100, 0, 0, None)


def test_another_folder_is_refused_by_name(tmp_path):
    assert "has no .ostraka/runs" in forkyard("import", "ostraka", tmp_path, status=2).stderr
