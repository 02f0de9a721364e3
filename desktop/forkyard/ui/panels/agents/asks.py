"""Answering an agent in place, in the Agents dock and above a run."""

import math
from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QFont, QResizeEvent, QTextOption
from PySide6.QtWidgets import (
    QGridLayout,
    QLayout,
    QLineEdit,
    QMenu,
    QPushButton,
    QSizePolicy,
    QTextEdit,
    QWidget,
)
from shiboken6 import isValid

from forkyard.presence.asks import Answer, OpenAsk, answer, open_asks
from forkyard.presence.events import Answered, Asked, AskWithdrawn
from forkyard.presence.texts import revealed
from forkyard.system.text import first_line
from forkyard.ui.context import Context
from forkyard.ui.theme import code_font, ui_font
from forkyard.ui.widgets import (
    ElidedLabel,
    action,
    button,
    column,
    label,
    menu_button,
    row,
    set_style,
    set_tooltip,
    surface,
)

ASK_EVENTS = (Asked, AskWithdrawn, Answered)
ALWAYS_TIP = "Allow exactly this from now on, in this project. Revoke it under Permission Rules."
OPTION_LENGTH = 200
MOST_BUTTONS = 6


class _Detail(QTextEdit):
    """All of a command or question. If some is out of sight, the label `more` says so."""

    def __init__(self, text: str, font: QFont, most_lines: int) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True)
        self.more = label("Scroll: there is more.", "warn", font=ui_font(12))
        self._most_lines = most_lines
        self.setFont(font)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.document().setDocumentMargin(0)
        self.setPlainText(revealed(text))
        self.document().documentLayout().documentSizeChanged.connect(self._fit)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        needed = math.ceil(self.document().size().height())
        most = self._most_lines * (self.fontMetrics().lineSpacing() + 1)
        margins = self.contentsMargins()
        self.setFixedHeight(min(needed, most) + margins.top() + margins.bottom())
        if self.more.parent() is not None:
            self.more.setVisible(needed > most)


class AskBox(QWidget):
    """One request. A `wide` one names its agent and has its buttons on one line."""

    def __init__(self, context: Context, ask: OpenAsk, *, wide: bool) -> None:
        super().__init__()
        self._context, self._ask = context, ask
        is_question = ask.kind == "question"
        detail = _Detail(ask.detail, ui_font() if is_question else code_font(), 4 if wide else 6)
        detail.setAccessibleName("Question" if is_question else "Request")
        set_style(detail, **{"bare": True} if is_question else {"surface": "code"})
        controls = self._question_controls(wide) if is_question else self._permission_controls()
        if wide:
            title = ElidedLabel(f"{ask.backend or ask.agent} {ask.wish}", font=ui_font(bold=True))
            above, below = ([], [controls]) if is_question else ([controls], [])
            inside = column(row(title, None, *above), detail, detail.more, *below, spacing=6)
            inside.setContentsMargins(12, 8, 12, 10)
            self.setLayout(column(surface("warn", inside)))
        else:
            below = [controls if is_question else row(controls, None)]
            self.setLayout(column(detail, detail.more, *below))
        detail.more.hide()
        detail.setVisible(bool(ask.detail))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        # The second click of a double click would land on the next request, unread.
        return event.type() == QEvent.Type.MouseButtonDblClick

    def _permission_controls(self) -> QLayout:
        controls = row(self._button("Allow", Answer("allow"), primary=True), spacing=6)
        if self._ask.offers_always:
            controls.addWidget(always := self._button("Always", Answer("always")))
            set_tooltip(always, ALWAYS_TIP)
        controls.addWidget(self._button("Deny", Answer("deny")))
        return controls

    def _question_controls(self, wide: bool) -> QLayout:
        field = QLineEdit(placeholderText="Your answer")
        field.setAccessibleName("Your answer")
        field.setMinimumWidth(60)
        field.setMaxLength(2**31 - 1)  # The default would cut a long paste in silence.
        send = button("Send", lambda: self._send(Answer("text", field.text())))
        send.setEnabled(False)
        field.textChanged.connect(lambda text: send.setEnabled(bool(text.strip())))
        field.returnPressed.connect(send.click)
        skip = self._button("Skip", Answer("deny"))
        set_tooltip(skip, "Tell the agent to use its own judgement.")
        writing = row(field, send, skip, spacing=6)
        return column(*([self._choices(wide)] if self._ask.options else []), writing, spacing=6)

    def _choices(self, wide: bool) -> QLayout:
        options = self._ask.options
        if len(options) > MOST_BUTTONS:
            menu = QMenu()
            for option in options:
                action(menu, first_line(option), partial(self._send, Answer("text", option)))
            return row(menu_button("Choose", menu), None)
        grid, across = QGridLayout(), 2 if wide else 1
        grid.setSpacing(6)
        for number, option in enumerate(options):
            # A button's own text cannot wrap.
            choice = self._button("", Answer("text", option))
            words = label(first_line(" ".join(option.split()), OPTION_LENGTH), wrap=True)
            choice.setLayout(column(words, margins=(10, 6, 10, 6)))
            choice.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
            choice.setAccessibleName(option)
            set_tooltip(choice, option)
            grid.addWidget(choice, *divmod(number, across))
        return grid

    def _button(self, text: str, reply: Answer, *, primary: bool = False) -> QPushButton:
        made = button(text, lambda: self._send(reply), primary=primary)
        made.installEventFilter(self)
        return made

    def _send(self, reply: Answer) -> None:
        context, ask_id = self._context, self._ask.id

        def failed(error: Exception) -> None:
            if isValid(self):
                self.setEnabled(True)
            context.report(error)

        # Otherwise the focus would move on to the next request's buttons.
        if self.isAncestorOf(self.window().focusWidget()) and (holder := self.parentWidget()):
            holder.setFocus()
        self.setEnabled(False)
        context.act("Answering", lambda: answer(context.ledger, ask_id, reply), on_error=failed)


class AskQueue(QWidget):
    """The oldest request, and how many follow. What the user has typed survives an update."""

    def __init__(self, context: Context, *, wide: bool) -> None:
        super().__init__()
        self._context, self._wide = context, wide
        self._shown: tuple[str, AskBox] | None = None
        self._rest = label("", "muted", font=ui_font(12))
        self._column = column(self._rest, spacing=4)
        self.setLayout(self._column)
        self.hide()

    def show_asks(self, asks: Sequence[OpenAsk]) -> None:
        if self._shown and not (asks and asks[0].id == self._shown[0]):
            self._shown[1].hide()
            self._shown[1].deleteLater()
            self._shown = None
        if asks and not self._shown:
            self._shown = asks[0].id, AskBox(self._context, asks[0], wide=self._wide)
            self._column.insertWidget(0, self._shown[1])
        self._rest.setText(f"{len(asks) - 1} more after this")
        self._rest.setVisible(len(asks) > 1)
        self.setVisible(bool(asks))


class RunAsks(AskQueue):
    """What a run's agents ask. Hidden while they ask nothing."""

    def __init__(self, context: Context) -> None:
        super().__init__(context, wide=True)
        self._run_id: str | None = None
        context.watch(self, ASK_EVENTS, lambda _: self._load())

    def show_run(self, run_id: str | None) -> None:
        if run_id != self._run_id:
            self._run_id = run_id
            self._context.drop(self, "asks")
            self.show_asks([])
            self._load()

    def _load(self) -> None:
        if run_id := self._run_id:
            self._context.query(self, "asks", lambda db: open_asks(db, run_id), self.show_asks)
