"""A database that is locked, damaged or unwritable, and the backups."""

import json
import os
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest
from click.testing import CliRunner

from forkyard.cli.doctor import doctor_command
from forkyard.cli.runs import runs_command
from forkyard.ledger import backups
from forkyard.ledger.database import DamagedDatabaseError, StorageError
from forkyard.ledger.store import Ledger
from forkyard.projects.opening import open_project
from forkyard.reports.inbox import inbox_rows
from forkyard.runs.events import RunEnded
from forkyard.runs.records import list_runs
from forkyard.settings.schema import Settings
from forkyard.system import locks
from forkyard.system.processes import working_in
from tests.faults.invariants import check_database, projected_rows
from tests.support.clicks import click, shown, until
from tests.support.commands import FORKYARD, forkyard, wait_for
from tests.support.presence import add_run
from tests.support.runs import EDIT
from tests.support.scripted import rule
from tests.support.windows import launch, says, titles  # noqa: F401

DAY = backups.INTERVAL_SECONDS


def add_ended_run(ledger, project, prompt):
    ledger.append(RunEnded(status="cancelled"), add_run(ledger, project, prompt))


def damage(path):
    with path.open("r+b") as file:
        file.write(b"\xff" * 100)
    return path.read_bytes()


def doctor(option):
    """In this process, since a restore refuses while another one has the database."""
    done = CliRunner().invoke(doctor_command, [option])
    assert done.exit_code == 0, done.output
    return done.output


@pytest.fixture
def database(repo):
    """Closed, with one run from before its backup and one from after."""
    with closing(Ledger()) as ledger:
        project = open_project(ledger, repo)
        add_ended_run(ledger, project, "Before")
        backups.back_up_if_due(ledger.path)
        add_ended_run(ledger, project, "After")
    return ledger.path


@pytest.mark.slow
def test_a_cancel_ends_the_agent_while_the_database_is_locked_and_is_saved_afterwards(yard):
    yard.author(rule("", EDIT, {"shell": "touch started; sleep 600"}))
    run = yard.until(yard.start(), lambda run: run.fork_id)
    folder = yard.folder(run)
    wait_for((folder / "started").exists)
    with closing(sqlite3.connect(yard.ledger.path, 60, isolation_level=None)) as other_program:
        other_program.execute("BEGIN IMMEDIATE")
        locked_until = time.monotonic() + 10
        cancel = subprocess.Popen([*FORKYARD, "cancel", run.id], stdout=subprocess.PIPE)
        wait_for(lambda: not list(working_in(folder)))
        time.sleep(max(locked_until - time.monotonic(), 0))
        assert yard.now(run).status == "running"
    assert b"Cancelled" in cancel.communicate()[0]
    assert (yard.now(run).status, yard.now(run).files) == ("cancelled", 2)
    check_database(yard.ledger)


def test_a_damaged_header_is_reported_kept_and_replaced_by_the_last_sound_backup(database):
    damage(backups.back_up(database))
    backups.back_up(database).write_bytes(b"")
    damaged = damage(database)
    assert "doctor --restore" in forkyard("runs", status=1).stderr
    assert database.read_bytes() == damaged

    assert "000001-daily" in doctor("--restore")
    assert [path.read_bytes() for path in database.parent.glob("replaced-*/ledger.db")] == [damaged]
    with closing(Ledger()) as ledger, ledger.read() as db:
        assert [run.title for run in list_runs(db)] == ["Before"]


@pytest.mark.parametrize("lose", [os.unlink, lambda path: path.write_bytes(b"")])
def test_a_lost_database_is_never_replaced_by_an_empty_one_in_silence(database, lose):
    lose(database)
    for _ in range(2):
        with pytest.raises(DamagedDatabaseError):
            Ledger()


def test_with_no_sound_backup_a_restore_says_that_it_starts_empty(database):
    for path in (database, *backups.list_backups(database)):
        damage(path)
    assert "starts empty" in doctor("--restore")
    with closing(Ledger()) as ledger:
        assert ledger.last_seq() == 0
    assert len(list(database.parent.glob("replaced-*/**/*.db"))) == 2


def test_the_window_offers_a_backup_and_opens_with_it(database, launch):  # noqa: F811
    damage(database)
    window = launch()
    says(window, "is damaged")
    click(window, "Restore this backup…")
    click(shown(), "Replace")
    until(lambda: titles(window) == ["Before"])


def test_nothing_is_restored_under_a_worker(database):
    with locks.named_lock("process-1-worker"), pytest.raises(StorageError, match="still working"):
        backups.restore(database, backups.list_backups(database)[0])
    assert not list(database.parent.glob("replaced-*"))


def test_backups_are_daily_and_rotate_whichever_way_the_clock_jumps(database):
    (database.parent / "backups" / "copy.partial").write_text("Left by a process that was killed.")
    upgrade = backups.back_up(database, "before-0002")
    for jump in [-DAY - 1, 365 * DAY] * 4:
        os.utime(backups.list_backups(database)[0], (time.time() + jump,) * 2)
        backups.back_up_if_due(database)
        backups.back_up_if_due(database)
    kept = backups.list_backups(database)
    assert [int(path.name[:6]) for path in kept] == [10, 9, 8, 7, 6, 5, 4, 2]
    assert kept[-1] == upgrade and set(upgrade.parent.iterdir()) == set(kept)


def test_a_database_that_is_damaged_within_pushes_out_no_backup(database):
    kept = backups.list_backups(database)
    with database.open("r+b") as file:
        file.seek(3 * 4096)
        file.write(b"\xff" * 4096)
    with pytest.raises(DamagedDatabaseError):
        backups.back_up(database)
    assert list(kept[0].parent.iterdir()) == kept


def test_a_run_makes_a_backup_with_no_window_open(yard):
    yard.start()
    [backup] = wait_for(lambda: backups.list_backups(yard.ledger.path))
    with closing(sqlite3.connect(backup)) as db:
        assert db.execute("SELECT status FROM runs").fetchall() == [("approved",)]


def test_one_undecodable_run_among_forty_is_flagged_and_a_rebuild_mends_it(ledger, project):
    for number in range(40):
        add_ended_run(ledger, project, f"Task {number}")
    before = projected_rows(ledger)
    for harm in (
        "status = CAST(x'ff' AS TEXT)",
        "checks = '{'",
        "title = x'00'",
        "created_at = 'x'",
    ):
        with ledger.write() as tx:
            tx.db.exec_driver_sql(f"UPDATE runs SET {harm} WHERE title = 'Task 7'")
        listed = CliRunner().invoke(runs_command, ["-C", str(project.path), "--json"])
        runs = json.loads(listed.stdout)
        [flagged] = [run for run in runs if run["reason"] == "unreadable"]
        assert (
            len(runs) == 40 and flagged["prompt"] == "Task 7" and "--rebuild" in flagged["detail"]
        )
        with ledger.read() as db:
            inbox = inbox_rows(db, project.id, (), Settings(), 100)
        assert sum(bool(row.run) for row in inbox) == 40
        assert "Replayed 81 events." in doctor("--rebuild")
        assert projected_rows(ledger) == before


def test_a_read_only_data_folder_is_named_and_nothing_is_lost(database, repo):
    # Root ignores permissions, unless it gives up the right to.
    under = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
    before = database.read_bytes()
    subprocess.run(["chmod", "-R", "a-w", database.parent], check=True)
    try:
        for command in (["run", "-C", repo, "Anything"], ["agents"]):
            said = forkyard(*command, under=under, status=1).stderr
            assert str(database.parent) in said and "writable" in said
    finally:
        subprocess.run(["chmod", "-R", "u+w", database.parent], check=True)
    assert database.read_bytes() == before
