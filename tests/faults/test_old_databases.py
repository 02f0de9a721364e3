"""The database of every version so far still opens."""

import gzip
import json
from contextlib import closing

import pytest
from click.testing import CliRunner

from forkyard import __version__, catalog
from forkyard.cli.main import forkyard
from forkyard.ledger.database import default_path
from forkyard.ledger.export import stored_kinds
from forkyard.ledger.store import Ledger
from tests.faults.invariants import check_database
from tests.fixtures.make_database import FOLDER, event_types

REMAKE = "Run: python -m tests.fixtures.make_database"


def opened(version):
    default_path().write_bytes(gzip.decompress((FOLDER / f"{version}.db.gz").read_bytes()))
    return closing(Ledger())


def output_of(*command):
    done = CliRunner().invoke(forkyard, [*command, "--json"], catch_exceptions=False)
    return json.loads(done.stdout)


def known_part(new, old):
    """`new` without the keys that `old` does not have."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: known_part(new[key], old[key]) for key in old}
    if isinstance(new, list) and isinstance(old, list):
        return [known_part(*pair) for pair in zip(new, old, strict=True)]
    return new


@pytest.mark.parametrize("version", sorted(path.stem for path in FOLDER.glob("*.json")))
def test_it_opens_rebuilds_and_says_what_it_said_then(version, home, monkeypatch):
    monkeypatch.chdir(home)
    with opened(version) as ledger:
        check_database(ledger)
        for command, then in json.loads((FOLDER / f"{version}.json").read_text()).items():
            assert known_part(output_of(command), then) == then, command
        assert len(output_of("forks", "list")) == 4
        # The process that held its request is long gone.
        assert [a["asks"] for a in output_of("agents") if a["agent"] == "terminal"] == [[]]
        check_database(ledger)


def test_this_versions_has_every_kind_of_event_and_row():
    with opened(__version__) as ledger, ledger.read() as db:
        assert set(stored_kinds(db)) == set(event_types()), REMAKE
        # A row in any of these would start a worker as soon as the fixture is opened.
        for name in catalog.metadata.tables.keys() - {"merge_queue", "landings", "alert_outbox"}:
            table = catalog.metadata.tables[name]
            assert db.execute(table.select()).first(), f"{name} is empty. {REMAKE}"
