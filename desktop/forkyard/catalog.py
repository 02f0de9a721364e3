"""Every feature's events and tables, for the work that needs them all."""

from importlib import import_module

from sqlalchemy import MetaData

from forkyard.ledger import rebuild
from forkyard.ledger.schema import metadata
from forkyard.ledger.store import Ledger

FEATURES = ("projects", "forks", "usage", "presence", "seats", "runs")


def load_features() -> MetaData:
    for feature in FEATURES:
        import_module(f"forkyard.{feature}.tables")
        import_module(f"forkyard.{feature}.events")
    import_module("forkyard.importers.ostraka.events")
    return metadata


def rebuild_tables(ledger: Ledger) -> rebuild.Rebuilt:
    load_features()
    return rebuild.rebuild(ledger)
