"""Merges as the command line does."""

from forkyard import api
from forkyard.api.client import Client
from forkyard.merging.requests import require_merged
from forkyard.runs.queue.merge_entries import MergeOptions


def merge(
    ledger, run_id, target=None, message=None, ignore_edits=False, progress=None, *, fix=False
):
    """Queue one run, and wait until it is merged. Raises if it is not."""
    core = Client(ledger)
    queued = core.call(api.merges.merge([run_id], MergeOptions(target, message, ignore_edits, fix)))
    queued.require_all()
    core.call(api.merges.wait(queued.runs), progress)
    return require_merged(ledger, queued.runs[-1].id)
