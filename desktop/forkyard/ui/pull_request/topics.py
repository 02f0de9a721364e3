"""A pull request's comments as cards, and what their links do, also in the diff."""

from functools import partial

from PySide6.QtWidgets import QWidget

from forkyard import api
from forkyard.api.pull_requests import ANSWER, DISMISS, SEND, TopicView
from forkyard.diffs.model import Side, Spot
from forkyard.ui.context import Context
from forkyard.ui.diff.jumps import Jump, jump_to
from forkyard.ui.pull_request.dialogs import AnswerDialog
from forkyard.ui.theme import Tone, code_font, ui_font
from forkyard.ui.widgets import ElidedLabel, button, column, divider, label, row, surface

_SHOWN_CHARACTERS = 3000
_SHOWN_REMARKS = 20
_VERDICTS: dict[str | None, tuple[str, Tone]] = {
    "approved": ("approved", "good"),
    "changes-requested": ("asked for changes", "warn"),
}


def act_on_topic(
    context: Context, parent: QWidget | None, run_id: str, topic: str, action: str
) -> None:
    if action == ANSWER:
        AnswerDialog(parent, context, run_id, topic).open()
    elif action == SEND:
        context.act("Sending it", api.pull_requests.send_to_author(run_id, [topic]))
    elif action == DISMISS:
        context.act("Saving", api.pull_requests.dismiss(run_id, topic))


def topic_card(context: Context, parent: QWidget, run_id: str, view: TopicView) -> QWidget:
    topic, first = view.topic, view.topic.remarks[0]
    verdict, tone = _VERDICTS.get(topic.verdict, ("", "warn" if view.waits else "muted"))
    heading = row(label(first.author, font=ui_font(bold=True)), spacing=6)
    if topic.path:
        spot = Spot(topic.path, Side.OLD if topic.is_old_side else Side.NEW, view.line or 0)
        place = topic.place if len(topic.place) <= 36 else f"…{topic.place[-35:]}"
        link = button(place, lambda: jump_to(context, Jump(run_id, None, spot)), link=True)
        link.setFont(code_font())
        heading.addWidget(link)
    details = " · ".join(filter(None, (verdict, view.state)))
    heading.addWidget(ElidedLabel(details, tone, font=ui_font(12)), 1)
    card = column(heading, spacing=4, margins=(12, 8, 12, 8))
    texts = [] if topic.is_resolved and not view.waits else view.texts[-_SHOWN_REMARKS:]
    for at, text in enumerate(texts):
        if at:
            card.addWidget(divider())
        card.addWidget(paragraph(text))
    choose = partial(act_on_topic, context, parent, run_id, topic.id)
    if links := [button(name, partial(choose, name), link=True) for name in view.actions]:
        card.addLayout(row(None, *links, spacing=2))
    made = surface("card", card)
    made.setAccessibleName(f"Comment by {first.author}")
    return made


def paragraph(text: str, tone: Tone = "text") -> QWidget:
    shown = text[:_SHOWN_CHARACTERS] + ("…" if len(text) > _SHOWN_CHARACTERS else "")
    made = label(shown, tone, wrap=True, selectable=True)
    made.setMinimumWidth(1)  # Or one long word would widen the page.
    return made
