"""A run's Checks tab: the results, and the chosen one's log beside or below them."""

from textwrap import shorten

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QSize, Qt
from PySide6.QtGui import QPainter, QResizeEvent
from PySide6.QtWidgets import (
    QListWidget,
    QListWidgetItem,
    QSplitter,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from forkyard import api
from forkyard.api.runs import Gate
from forkyard.system.text import listing, printable
from forkyard.ui.context import Context
from forkyard.ui.diff.painting.frame_painter import paint_icon, write
from forkyard.ui.gate.check_rows import CheckRow, check_rows
from forkyard.ui.gate.gate_tab import GateTab
from forkyard.ui.gate.log_view import LogView
from forkyard.ui.theme import code_font, colours, ui_font
from forkyard.ui.widgets import (
    ElidedLabel,
    button,
    column,
    divider,
    icon_button,
    label,
    row,
    set_tooltip,
    tooltip,
)

_NO_CHECKS = "Nothing tested this change. Add checks in Settings, or in .forkyard.toml."
_SIDE_BY_SIDE_FROM, _STACKED_LIST_HEIGHT = 840, 126
_MEANINGS = {
    "flaky": "Flaky: it both passed and failed on the same files.",
    "also fails on base": "It also fails on the base commit, without this change.",
}


class _Delegate(QStyledItemDelegate):
    def __init__(self, parent: QListWidget) -> None:
        super().__init__(parent)
        self.rows: list[CheckRow] = []

    def paint(
        self,
        painter: QPainter,
        option: QStyleOptionViewItem,
        index: QModelIndex | QPersistentModelIndex,
    ) -> None:
        theme, check, area = colours(), self.rows[index.row()], QRect(option.rect)
        if not check.result:
            write(painter, area.adjusted(14, 6, -8, 0), [(check.name, theme.muted)], ui_font(12), 0)
            return
        if option.state & QStyle.StateFlag.State_Selected:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            has_focus = option.state & QStyle.StateFlag.State_HasFocus
            painter.setPen(theme.accent if has_focus else theme.selected)
            painter.setBrush(theme.selected)
            painter.drawRoundedRect(area.toRectF().adjusted(6.5, 1.5, -6.5, -1.5), 6, 6)
        first = QRect(36, area.top() + 4, area.width() - 48, 19)
        paint_icon(painter, check.icon, theme.of(check.tone), 14, first)
        labels = [(text, theme.warn if text in _MEANINGS else theme.muted) for text in check.labels]
        end = write(painter, first, [(printable(check.name), theme.text)], ui_font(), 8)
        write(painter, first.adjusted(end - first.left(), 1, 0, 0), labels, ui_font(11), 6)
        write(painter, first.translated(0, 18), [(check.result, theme.muted)], ui_font(12), 0)


class ChecksTab(GateTab):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._picked: CheckRow | None = None  # Until the user picks, the most telling row shows.
        self.list = QListWidget()
        self.list.setAccessibleName("Checks")
        self.list.setMinimumWidth(160)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._delegate = _Delegate(self.list)
        self.list.setItemDelegate(self._delegate)
        self.list.currentRowChanged.connect(self._pick)
        self.log = LogView(context)
        self._command = ElidedLabel("", "muted", font=code_font())
        self._meaning = label("", "warn", font=ui_font(12), wrap=True)
        self._meaning.setContentsMargins(14, 0, 8, 6)
        self._rerun = button("Rerun", self._run_again, link=True)
        set_tooltip(self._rerun, "If it fails again, it is tried on the base commit too.")
        find = icon_button("search", "Search the log", self.log.find_bar.open)
        self.list.addActions(self.log.actions())
        heading = row(self._command, None, self._rerun, find, margins=(14, 3, 8, 3))
        right = QWidget()
        right.setLayout(column(heading, self._meaning, divider(), self.log, spacing=0))
        self._splitter = splitter = QSplitter(childrenCollapsible=False, handleWidth=1)
        splitter.addWidget(self.list)
        splitter.addWidget(right)
        splitter.setStretchFactor(1, 1)
        splitter.setSizes([230, 600])
        self.content.setLayout(column(splitter))
        self.setFocusProxy(self.list)

    def resizeEvent(self, event: QResizeEvent) -> None:
        """In a narrow tab, the log needs the whole width."""
        is_wide = self.width() >= _SIDE_BY_SIDE_FROM
        wanted = Qt.Orientation.Horizontal if is_wide else Qt.Orientation.Vertical
        if wanted != self._splitter.orientation():
            self._splitter.setOrientation(wanted)
            self._splitter.setSizes([230, 600] if is_wide else [_STACKED_LIST_HEIGHT, 300])

    def forget_run(self) -> None:
        self._picked = None
        self.log.show_file(None)

    def show_gate(self, gate: Gate) -> None:
        self.log.link_to_files(gate.run.id, gate.run.tree)
        rows = check_rows(gate)
        if not rows:
            self.say(*_without_results(gate))
            return
        if not gate.run.check_count:
            rows = [CheckRow("No checks"), *rows]
        self.list.blockSignals(True)
        if rows != self._delegate.rows:
            self._fill(rows)
        self.list.setCurrentRow(at := self._row_to_show(rows))
        self.list.blockSignals(False)
        self._show_row(rows[at])
        self.show_content()

    def _fill(self, rows: list[CheckRow]) -> None:
        self.list.clear()
        self._delegate.rows = rows
        for check in rows:
            words = " · ".join(part for part in (check.name, check.result, *check.labels) if part)
            item = QListWidgetItem(printable(words), self.list)
            item.setSizeHint(QSize(0, 46 if check.result else 30))
            item.setToolTip(tooltip(words))
            if not check.log:
                item.setFlags(Qt.ItemFlag.NoItemFlags)

    def _row_to_show(self, rows: list[CheckRow]) -> int:
        with_logs = [at for at, check in enumerate(rows) if check.log]
        picked = [at for at in with_logs if self._picked and rows[at].log == self._picked.log]
        running = [at for at in with_logs if rows[at].is_running]
        newest = range(
            with_logs[0],
            next((at for at in range(with_logs[0], len(rows)) if not rows[at].result), len(rows)),
        )
        last_of_each = {rows[at].name: at for at in newest if rows[at].log}.values()
        failed = [at for at in last_of_each if rows[at].tone == "bad"]
        return [*picked, *running, *failed, *last_of_each][0]

    def _pick(self, at: int) -> None:
        if at >= 0:
            self._picked = self._delegate.rows[at]
            self._show_row(self._picked)

    def _show_row(self, check: CheckRow) -> None:
        self._command.setText(printable(f"$ {check.command[:1000]}"))
        set_tooltip(self._command, check.command)
        lines = [_MEANINGS[text] for text in check.labels if text in _MEANINGS]
        lines += [f"Failed: {', '.join(check.failed_tests)}"] if check.failed_tests else []
        self._meaning.setText(printable(shorten(" ".join(lines), 600, placeholder=" …")))
        set_tooltip(self._meaning, "\n".join(check.failed_tests))
        self._meaning.setVisible(bool(self._meaning.text()))
        self._rerun.setVisible(check.can_rerun)
        self.log.show_file(check.log, live=check.is_running)

    def _run_again(self) -> None:
        if self.gate:
            name, self._picked = self._delegate.rows[self.list.currentRow()].name, None
            self._rerun.hide()
            self.context.act(f"Rerunning {name}", api.runs.rerun(self.gate.run.id, name))


def _without_results(gate: Gate) -> tuple[str, str]:
    if not gate.run.check_count:
        return "No checks", _NO_CHECKS
    names = listing([check.name for check in gate.plan.checks])
    if gate.run.is_active:
        return "No results yet", f"When the author has finished, these run: {names}."
    return "The checks did not run", "The run ended before it had a change to check."
