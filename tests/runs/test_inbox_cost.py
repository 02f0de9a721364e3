"""The inbox is read after most events, so its cost must not grow with the history."""

from sqlalchemy import event, insert, select

from forkyard.reports.inbox import Section, section_rows
from forkyard.runs.tables import runs


def test_no_open_section_reads_the_runs_that_are_done(yard, ledger):
    yard.run()
    steps = []

    @event.listens_for(ledger._engine, "checkout")
    def watch(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 1)

    def steps_of_the_sections():
        steps.clear()
        with ledger.read() as db:
            for section in set(Section) - {Section.DONE}:
                section_rows(db, [], None, section, 50)
        return len(steps)

    alone = steps_of_the_sections()
    with ledger.write() as tx:
        row = tx.db.execute(select(runs)).one()._asdict() | {"status": "merged"}
        copies = [row | {"id": f"old-{n}", "position": n} for n in range(1, 2001)]
        tx.db.execute(insert(runs), copies)
    assert steps_of_the_sections() < alone + 1000
