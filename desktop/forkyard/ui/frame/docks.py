"""The docks, their first layout, and the layout that the user made."""

from functools import partial

from PySide6.QtCore import QByteArray, QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QMainWindow, QTabBar, QTabWidget, QWidget

from forkyard.ui.boot.shell import Shell
from forkyard.ui.context import Context
from forkyard.ui.frame import loaders
from forkyard.ui.frame.dock import Dock
from forkyard.ui.lazy import Lazy
from forkyard.ui.overview import Overview
from forkyard.ui.panels.runs.panel import RunsPanel

LAYOUT_VERSION = 1
Area = Qt.DockWidgetArea
_CHILDREN = Qt.FindChildOption.FindDirectChildrenOnly
_PANELS = {
    "Agents": loaders.agents_panel,
    "Forks": loaders.forks_panel,
    "Handoffs": loaders.handoffs_panel,
    "Ledger": loaders.ledger_panel,
    "Usage": loaders.usage_panel,
    "Merge queue": loaders.merge_queue_panel,
}


class Docks(QObject):
    changed = Signal()

    def __init__(self, shell: Shell, context: Context, overview: Overview) -> None:
        super().__init__(shell)
        self._shell, self._awake = shell, False
        self._put_away: QByteArray | None = None  # The layout, while the docks are hidden.
        self.runs = Lazy(lambda: RunsPanel(context, overview))
        contents = {name: Lazy(partial(load, context)) for name, load in _PANELS.items()}
        self.terminal = Lazy(partial(loaders.terminal_panel, context))
        every: dict[str, Lazy[QWidget]] = {"Runs": self.runs, **contents, "Terminal": self.terminal}
        self.named = {name: Dock(name, content) for name, content in every.items()}
        self.runs.use()  # At once: its rows then load while the window is laid out.
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self._sync)
        options = QMainWindow.DockOption
        shell.setDockOptions(options.AllowNestedDocks | options.AllowTabbedDocks)
        shell.setTabPosition(Area.AllDockWidgetAreas, QTabWidget.TabPosition.North)
        for dock in self.named.values():
            for signal in (dock.visibilityChanged, dock.topLevelChanged, dock.dockLocationChanged):
                signal.connect(self._sync_soon)
            dock.tab_chosen.connect(self._choose_tab)
        context.dock_requested.connect(self.bring_up)
        self.reset()
        shell.restoreState(shell.recalled("layout"), LAYOUT_VERSION)

    def wake(self) -> None:
        """Start making the panels. Until now only the run list was allowed the time."""
        self._awake = True
        self._sync_soon()

    def toggle_all(self) -> None:
        """Give the centre the whole window, or bring the docks back as they were."""
        if self._put_away is None:
            self._put_away = self._shell.saveState(LAYOUT_VERSION)
            for dock in self.named.values():
                dock.hide()
        else:
            self._shell.restoreState(self._put_away, LAYOUT_VERSION)
            self._put_away = None

    def bring_up(self, name: str) -> None:
        if self._put_away is not None:
            self.toggle_all()
        dock = self.named[name]
        is_first_time = dock.isHidden() and dock.content.widget is None
        dock.show()
        dock.raise_()
        if is_first_time:
            self._share_out_room()
        self._sync_soon()

    def toggle(self, name: str) -> None:
        if self.named[name].is_in_front():
            self.named[name].close()
        else:
            self.bring_up(name)

    def focus(self, name: str) -> None:
        """Put the keyboard in the dock: in its panel's main view, if that names one."""
        dock = self._focus_tabs(name)
        if (panel := dock.content.widget) and panel.focusProxy():
            panel.show()
            panel.setFocus()

    def save(self) -> None:
        self._shell.remember("layout", self._put_away or self._shell.saveState(LAYOUT_VERSION))

    def reset(self, *, overview: bool = False) -> None:
        """The runs alone, or with `overview` every dock."""
        shell, self._put_away = self._shell, None
        runs, agents, forks, handoffs, ledger, usage, queue, terminal = self.named.values()
        for dock in self.named.values():
            dock.setFloating(False)
            shell.removeDockWidget(dock)
        shell.addDockWidget(Area.LeftDockWidgetArea, runs)
        shell.addDockWidget(Area.RightDockWidgetArea, agents)
        shell.addDockWidget(Area.BottomDockWidgetArea, forks)
        shell.addDockWidget(Area.BottomDockWidgetArea, usage, Qt.Orientation.Horizontal)
        for dock in (handoffs, ledger, queue, terminal):
            shell.tabifyDockWidget(forks, dock)
        for dock in self.named.values():
            dock.setVisible(dock is runs or (overview and dock is not terminal))
        forks.raise_()
        self._share_out_room()
        shell.resizeDocks([runs], [min(shell.width() // 5, 320)], Qt.Orientation.Horizontal)

    def _share_out_room(self) -> None:
        shell, agents = self._shell, self.named["Agents"]
        # Sizes are shared out among what is laid out, which a new centre is not yet.
        if (centre := shell.centralWidget()) and (layout := shell.layout()):
            centre.show()
            layout.activate()
        docks = self.named.values()
        below = [each for each in docks if shell.dockWidgetArea(each) == Area.BottomDockWidgetArea]
        shell.resizeDocks([agents], [min(shell.width() // 5, 320)], Qt.Orientation.Horizontal)
        shell.resizeDocks(below, [shell.width() // 2] * len(below), Qt.Orientation.Horizontal)
        shell.resizeDocks(below, [shell.height() * 2 // 7] * len(below), Qt.Orientation.Vertical)

    def _choose_tab(self, name: str) -> None:
        by_keyboard = any(dock.tabs.hasFocus() for dock in self.named.values())
        (self._focus_tabs if by_keyboard else self.bring_up)(name)

    def _focus_tabs(self, name: str) -> Dock:
        dock = self.named[name]
        self.bring_up(name)
        dock.activateWindow()
        dock.tabs.setFocus()
        return dock

    def _sync_soon(self) -> None:
        self._soon.start()

    def _sync(self) -> None:
        # Qt's own tabs are out of sight, so Tab must not stop at them.
        for bar in self._shell.findChildren(QTabBar, options=_CHILDREN):
            bar.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        for dock in self.named.values() if self._awake else [self.named["Runs"]]:
            stacked = [each for each in self._shell.tabifiedDockWidgets(dock) if each.isVisible()]
            dock.sync(
                [name for name, each in self.named.items() if each is dock or each in stacked]
            )
        self.changed.emit()
