"""Choosing which part of a run's change to read, and the strip that says what is shown."""

from collections import Counter

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QMenu, QWidget

from forkyard.api.run_diff import ALL, Range, State
from forkyard.api.values.runs import History
from forkyard.system.text import plural
from forkyard.ui.theme import colours, icon, ui_font
from forkyard.ui.widgets import (
    ElidedLabel,
    action,
    button,
    column,
    divider,
    label,
    menu_button,
    row,
    set_style,
    set_tooltip,
)

_SINCE = "Since I last looked"
_HAS_CHANGED = "The change has moved on since you last looked."
_WAITING = "Comments wait here until you send them."
_AFTER = {"checks": "after its checks", "edits": "your edits", "stop": "when it stopped"}


def checkpoint_names(history: History) -> list[tuple[str, str]]:
    """A name and a tree for each checkpoint that changed something, oldest first."""
    named: list[tuple[str, str]] = []
    turns: Counter[int] = Counter()
    for frozen in (checkpoint.frozen for checkpoint in history.checkpoints):
        turns[frozen.attempt] += frozen.after == "turn"
        if named and named[-1][1] == frozen.tree:
            continue
        name = f"Attempt {frozen.attempt}"
        if frozen.after == "edits" and any(tree == frozen.tree for _, tree in named):
            name += ", reverted"
        elif frozen.after != "turn":
            name += f", {_AFTER[frozen.after]}"
        elif turns[frozen.attempt] > 1:
            name += f", turn {turns[frozen.attempt]}"
        named.append((name, frozen.tree))
    return named


class RangeButton(QWidget):
    picked = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._menu = QMenu()
        self._menu.aboutToShow.connect(self._fill)
        self._button = menu_button("All changes", self._menu, flat=True)
        self._button.setAccessibleName("Changes to show")
        self._named: list[tuple[str, str]] = []
        self._looked: str | None = None
        self.setLayout(row(self._button))

    def show_state(self, state: State | None, looked: str | None) -> None:
        self._named, self._looked = checkpoint_names(state.history) if state else [], looked
        self.setVisible(bool(state and state.whole and len(self._named) + state.is_live > 1))
        picked = state.range if state else ALL
        is_since = looked is not None and picked == Range(looked)
        self._button.setText(
            "All changes" if picked == ALL else "New changes" if is_since else "Some changes"
        )

    def _fill(self) -> None:
        self._menu.clear()
        self._offer("All changes", ALL)
        self._offer(_SINCE, Range(self._looked), enabled=self._looked is not None)
        self._menu.addSeparator()
        before = None
        for name, tree in self._named:
            self._offer(name, Range(before, tree))
            before = tree

    def _offer(self, name: str, picked: Range, enabled: bool = True) -> None:
        action(self._menu, name, lambda: self.picked.emit(picked), enabled=enabled)


class Strip(QWidget):
    """Hidden while the whole of an approved change is shown and no comment waits."""

    picked = Signal(object)
    revert_wanted = Signal()
    send_wanted = Signal()
    undo_wanted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._looked: str | None = None
        self._mark = label()
        self._label = label(font=ui_font(12, bold=True))
        self._detail = ElidedLabel("", "muted", font=ui_font(12))
        self._old, self._new = self._combo("From"), self._combo("To")
        self._ends = QWidget()
        self._ends.setLayout(row(self._old, label("→", "muted"), self._new, spacing=2))
        self._since = button(
            "Show what is new", lambda: self.picked.emit(Range(self._looked)), link=True
        )
        self._revert = button("Revert to here", self.revert_wanted.emit, link=True)
        self._send = button("", self.send_wanted.emit, link=True)
        self._send.setAccessibleName("Send comments")
        self._undo = button("Undo", self.undo_wanted.emit, link=True)
        parts = self._mark, self._label, self._ends, self._detail, self._undo, None
        line = row(*parts, self._since, self._revert, self._send, spacing=6, margins=(12, 0, 10, 0))
        line.addStrut(30)
        self.setLayout(column(line, divider(), spacing=0))
        self.hide()

    def show_state(self, state: State | None, looked: str | None, done: str) -> None:
        """`done` is the user's last edit, which they can undo."""
        if not (state and state.change):
            self.hide()
            return
        run, picked = state.run, state.range
        waiting = len(state.history.reading.comments) if state.can_reply else 0
        is_earlier = picked.new is not None and (
            picked.new != run.tree or state.is_live or bool(state.unchecked)
        )
        approved = {commit.tree for commit in state.history.commits if commit.approved}
        words = state.change.label or ""
        if is_earlier:
            words = "Approved earlier" if picked.new in approved else "Not approved"
        is_live = state.is_live and not is_earlier
        is_on_its_way = run.is_active and not is_earlier
        self._label.setText(f"{words} yet" if is_on_its_way and words == "Not approved" else words)
        set_style(self._label, tone="accent" if is_on_its_way else "warn")
        colour = colours().accent if is_on_its_way else colours().warn
        mark = icon("contrast" if is_on_its_way else "triangle-alert", colour)
        self._mark.setPixmap(mark.pixmap(14, 14))
        for part in (self._mark, self._label):
            part.setVisible(bool(words))
        offers_new = looked is not None and picked == ALL
        working = (
            "The session is with you." if run.is_with_user else f"{run.author} is still working."
        )
        detail = state.trouble or (working if is_live else done)
        self._undo.setVisible(bool(done))
        if not detail and picked == ALL and (offers_new or waiting):
            detail = _HAS_CHANGED if offers_new else _WAITING
        self._detail.setText(detail)
        set_tooltip(self._detail, detail)
        self._show_ends(state)
        self._looked = looked
        self._since.setVisible(offers_new)
        frozen = (checkpoint.frozen for checkpoint in state.history.checkpoints)
        on_this_base = {each.tree for each in frozen if each.base_commit == run.base_commit}
        self._revert.setVisible(is_earlier and run.is_editable and picked.new in on_this_base)
        self._send.setText(f"Send {plural(waiting, 'comment')}")
        self._send.setVisible(bool(waiting))
        self.setVisible(bool(words or detail or waiting) or offers_new or picked != ALL)

    def _show_ends(self, state: State) -> None:
        self._ends.setVisible(state.range != ALL)
        named = checkpoint_names(state.history)
        lists = [("Base", None), *named], [*named, ("Now" if state.is_live else "Latest", None)]
        for combo, entries, tree in zip((self._old, self._new), lists, state.range, strict=True):
            if [combo.itemData(at) for at in range(combo.count())] != [t for _, t in entries]:
                combo.clear()
                for name, its_tree in entries:
                    combo.addItem(name, its_tree)
            if combo.currentData() != tree or combo.currentIndex() < 0:
                combo.setCurrentIndex(next((i for i, e in enumerate(entries) if e[1] == tree), -1))

    def _combo(self, name: str) -> QComboBox:
        combo = QComboBox()
        combo.setAccessibleName(name)
        combo.setProperty("flat", True)
        combo.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        combo.activated.connect(
            lambda: self.picked.emit(Range(self._old.currentData(), self._new.currentData()))
        )
        return combo
