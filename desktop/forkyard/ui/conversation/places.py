"""Carries a search's hit to the view that shows it, which may not exist yet."""

from PySide6.QtCore import QObject, Signal

from forkyard import api
from forkyard.api.search import Hit
from forkyard.api.values.projects import Project
from forkyard.diffs.model import Side, Spot
from forkyard.ui.context import Context
from forkyard.ui.diff.jumps import Jump, jump_to


class Places(QObject):
    posted = Signal()
    waiting: Hit | None = None


def places_of(context: Context) -> Places:
    return context.findChild(Places) or Places(context)


def open_place(context: Context, hit: Hit) -> None:
    def open_lead(project: Project) -> None:
        context.set_project(project)
        context.lead_requested.emit()

    if hit.run_id and not hit.seat:
        jump_to(context, Jump(hit.run_id, None, Spot(hit.text, Side.NEW, 0)))
        return
    places = places_of(context)
    places.waiting = hit
    if hit.run_id:
        context.open_run(hit.run_id, "conversation")
    elif hit.goal_id:
        context.open_goal(hit.goal_id)
    elif hit.project_id:
        context.query(places, "project", api.search.project(hit.project_id), open_lead)
    places.posted.emit()
