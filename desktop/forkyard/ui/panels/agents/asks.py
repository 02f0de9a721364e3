"""Answering an agent in place, in the Agents dock and above a run."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QFont, QKeyEvent, QResizeEvent, QTextOption
from PySide6.QtWidgets import (
    QFrame,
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

from forkyard import api
from forkyard.api.values.agents import Answer, OpenAsk, revealed
from forkyard.api.values.events import Answered, Asked, AskWithdrawn, Decision
from forkyard.system.text import first_line
from forkyard.ui.context import Context
from forkyard.ui.theme import code_font, ui_font
from forkyard.ui.widgets import (
    ElidedLabel,
    action,
    button,
    clear,
    column,
    grid,
    label,
    menu_button,
    named,
    row,
    set_style,
    set_tooltip,
)

ASK_EVENTS = (Asked, AskWithdrawn, Answered)
ALWAYS_TIP = "Allow this from now on, in this project. Change it under Permission Rules."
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


class AskBox(QFrame):
    """One request. With the focus on it, single keys answer. A `wide` one names its agent."""

    def __init__(self, context: Context, ask: OpenAsk, *, wide: bool) -> None:
        super().__init__()
        self._context, self._ask = context, ask
        self._keys: dict[str, Callable[[], object]] = {}
        self._step_two = column()
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setProperty("request", True)
        self.setAccessibleName(ask.phrase)
        is_question = ask.kind == "question"
        detail = _Detail(ask.detail, ui_font() if is_question else code_font(), 6)
        detail.setAccessibleName("Question" if is_question else "Request")
        set_style(detail, **{"bare": True} if is_question else {"surface": "code"})
        controls = self._question_controls(wide) if is_question else self._permission_controls(wide)
        remarks = [
            label(revealed(text), "muted", font=ui_font(12), wrap=True) for text in ask.remarks
        ]
        inside = column(detail, detail.more, *remarks, controls, self._step_two, spacing=6)
        if wide:
            title = ElidedLabel(f"{ask.backend or ask.agent} {ask.wish}", font=ui_font(bold=True))
            inside.insertWidget(0, title)
            inside.setContentsMargins(12, 8, 12, 10)
            self.setProperty("surface", "warn")
        self.setLayout(inside)
        detail.more.hide()
        detail.setVisible(bool(ask.detail))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        # The second click of a double click would land on the next request, unread.
        return event.type() == QEvent.Type.MouseButtonDblClick

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_plain = not (
            event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier or event.isAutoRepeat()
        )
        if is_plain and self.hasFocus() and (answering := self._keys.get(event.text().lower())):
            answering()
        else:
            super().keyPressEvent(event)

    def _permission_controls(self, wide: bool) -> QLayout:
        choices: list[tuple[str, str, Callable[[], object]]] = [
            ("Allow", "y", partial(self._send, Answer("allow"))),
            ("Deny", "n", partial(self._send, Answer("deny"))),
        ]
        if self._ask.offers_always:
            choices += (
                [("This run", "r", partial(self._remember, "run"))] if self._ask.run_id else []
            )
            choices += [("Always", "a", partial(self._remember, "always"))]
        buttons = grid(6, 6)
        for number, (name, key, handler) in enumerate(choices):
            made = named(button(f"{name}  {key.upper()}", handler, primary=not number), name)
            made.installEventFilter(self)
            set_tooltip(made, ALWAYS_TIP if name == "Always" else "")
            buttons.addWidget(made, *divmod(number, 2))
            self._keys[key] = handler
        self._keys["w"] = self._deny_with_reason
        why = named(
            button("Deny, and say why  W", self._deny_with_reason, link=True), "Deny with a reason"
        )
        line, place, span = (0, 2, 1) if wide else (2, 0, 2)
        buttons.addWidget(why, line, place, 1, span, Qt.AlignmentFlag.AlignLeft)
        return row(buttons, None)

    def _remember(self, decision: Decision) -> None:
        if self._ask.prefix:
            caption = "Commands that start with (empty: only this one)"
            self._ask_for(
                caption,
                self._ask.prefix,
                "Save",
                lambda text: Answer(decision, prefix=text or None),
            )
        else:
            self._send(Answer(decision))

    def _deny_with_reason(self) -> None:
        self._ask_for("Reason", "", "Send", lambda text: Answer("deny", text))

    def _ask_for(self, caption: str, text: str, verb: str, reply: Callable[[str], Answer]) -> None:
        clear(self._step_two)
        line = named(QLineEdit(text, maxLength=2**31 - 1), caption)
        send = button(verb, lambda: self._send(reply(line.text().strip())))
        line.returnPressed.connect(send.click)
        words = label(caption, "muted", font=ui_font(12), wrap=True)
        self._step_two.addLayout(column(words, row(line, send, spacing=6), spacing=4))
        line.setFocus()

    def _question_controls(self, wide: bool) -> QLayout:
        field = QLineEdit(placeholderText="Your answer")
        field.setAccessibleName("Your answer")
        field.setMinimumWidth(60)
        field.setMaxLength(2**31 - 1)  # The default would cut a long paste in silence.
        send = button("Send", lambda: self._send(Answer("text", field.text())))
        send.setEnabled(False)
        field.textChanged.connect(lambda text: send.setEnabled(bool(text.strip())))
        field.returnPressed.connect(send.click)
        for number, option in enumerate(self._ask.options[:9], 1):
            self._keys[str(number)] = partial(self._send, Answer("text", option))
        if not self._ask.options:
            self.setFocusProxy(field)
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
            choice.setLayout(
                row(words, None, label(str(number + 1), "muted"), margins=(10, 6, 10, 6))
            )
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
        has_focus = self.hasFocus() or self.isAncestorOf(self.window().focusWidget())
        if has_focus and (holder := self.parentWidget()):
            holder.setFocus()
        self.setEnabled(False)
        context.act("Answering", api.agents.answer(ask_id, reply), on_error=failed)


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

    def take_focus(self) -> None:
        if self._shown:
            self._shown[1].activateWindow()
            self._shown[1].setFocus()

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

    def focus_when_read(self) -> None:
        self._load(then_focus=True)

    def _load(self, *, then_focus: bool = False) -> None:
        def show(asks: Sequence[OpenAsk]) -> None:
            self.show_asks(asks)
            if then_focus:
                self.take_focus()

        if run_id := self._run_id:
            self._context.query(self, "asks", api.agents.asks(run_id), show)
