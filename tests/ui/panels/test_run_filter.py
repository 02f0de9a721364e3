"""The filter of the run list, with more matches than fit on the screen."""

import pytest

from forkyard.ui.overview import Overview
from forkyard.ui.panels.runs.panel import RunsPanel
from tests.support.clicks import settle, until
from tests.support.presence import add_run


@pytest.fixture
def ids(ledger, project):
    """Newest first."""
    return [add_run(ledger, project, f"Retry {number}") for number in range(30)][::-1]


@pytest.fixture
def panel(ids, context, show):
    return show(RunsPanel(context, Overview(context, context)), 300, 400)


def test_a_keystroke_fills_the_screen_and_the_rest_follows(panel, ids):
    loads = []
    panel.rows.loaded.connect(lambda: loads.append([row.key for row in panel.rows.rows]))
    panel.filter.setText("retry")
    until(lambda: ids in loads)
    first = len(loads[0])
    assert loads[0] == ids[:first] and first < 12
    assert panel.view.visualRect(panel.rows.index(first - 1, 0)).top() > panel.view.height()


def test_the_selected_run_is_marked_again_without_moving_the_list(panel, ids, context):
    context.run_selected.emit(ids[25])
    panel.filter.setText("retry")
    settle(context)
    until(lambda: [index.row() for index in panel.view.selectedIndexes()] == [25])
    assert panel.view.verticalScrollBar().value() == 0
