"""Makes the pictures in docs/images from the real window, on the runs of screenshot_scene.py.

    .venv/bin/python packaging/screenshots.py

It needs the agent programs that `packaging/dev.py test` installs, and no display or network.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(CHECKOUT))  # The scene uses the tests' model server.

from PySide6.QtCore import QSize  # noqa: E402
from PySide6.QtWidgets import QApplication, QTabBar, QWidget  # noqa: E402

import screenshot_scene  # noqa: E402
from forkyard.goals.actions import cancel as cancel_goal  # noqa: E402
from forkyard.ledger.store import Ledger  # noqa: E402
from forkyard.projects.registry import Project  # noqa: E402
from forkyard.runs import actions  # noqa: E402
from forkyard.runs.records import get_run, runs_with_status  # noqa: E402
from forkyard.runs.status import ACTIVE  # noqa: E402
from forkyard.settings.files import edit_file  # noqa: E402
from forkyard.settings.toml_text import user_file  # noqa: E402
from forkyard.ui.boot.garbage import Collector  # noqa: E402
from forkyard.ui.boot.shell import FIRST_SIZE, Shell  # noqa: E402
from forkyard.ui.diff.tab import DiffTab  # noqa: E402
from forkyard.ui.window import Window  # noqa: E402
from tests.support.clicks import click_tab, find, pick, settle, shown, texts, until  # noqa: E402
from tests.support.commands import wait_for  # noqa: E402
from tests.support.windows import make_context, new_run, titles  # noqa: E402

IMAGES = CHECKOUT / "docs" / "images"
SCALE = 2
STILL_SECONDS = 1.5


class Studio:
    def __init__(self, ledger: Ledger, project: Project, root: Path, size: QSize) -> None:
        self.ledger, self._root = ledger, root
        self.shell = Shell()
        self.context = make_context(ledger, self.shell.saved)
        self.context.set_project(project)
        self.shell.resize(size)
        self.shell.show()
        self.shell.activateWindow()
        self.window = Window(self.shell, self.context)

    def use_theme(self, theme: str) -> None:
        edit_file(user_file(), {("window", "theme"): theme})
        self.context.reload_settings()
        settle(self.context)

    def open(self, run_id: str, tab: str, ready: Callable[[], object] = lambda: True) -> None:
        self.context.open_run(run_id, tab)
        settle(self.context)
        until(ready)

    def require_presentable(self, widget: QWidget) -> None:
        if self.context.errors or self._root.name in texts(widget):
            sys.exit(f"The window shows an error or a path: {self.context.errors or texts(widget)}")

    def shoot(self, name: str, widget: QWidget, height: int | None = None) -> None:
        since = time.monotonic()
        until(lambda: time.monotonic() > since + STILL_SECONDS and self.context.is_idle())
        self.require_presentable(widget)
        area = widget.rect()
        area.setHeight(height or area.height())
        widget.grab(area).save(str(IMAGES / f"{name}.png"), quality=0)
        print(f"docs/images/{name}.png")


def take_all(studio: Studio, scene: screenshot_scene.Scene) -> None:
    shell, window = studio.shell, studio.window
    until(lambda: window.overview.facts.needs and scene.working.id in window.overview.facts.fills)
    until(lambda: window.overview.facts.running == 4 and "Redeem at checkout" in titles(shell), 200)
    studio.open(scene.approved.id, "diff", lambda: shell.findChild(DiffTab))
    viewer = shell.findChild(DiffTab).viewer
    until(lambda: viewer.canvas.feed.view)
    for theme in ("dark", "light"):
        studio.use_theme(theme)
        studio.shoot(f"window-{theme}", shell)

    studio.context.open_goal(scene.goal.id)
    for name in ("Forks", "Usage"):
        studio.context.show_dock(name)
    studio.shoot("goal", shell)
    window.docks.reset()
    studio.open(scene.blocked.id, "conversation")
    studio.shoot("request", window.centre, 400)
    race = scene.start_race()
    until(lambda: not any(_is_active(scene, run.id) for run in race), 600)
    studio.open(race[0].id, "race")
    studio.shoot("race", window.centre, 640)

    dialog = new_run(shell, "Let buyers enter a discount code at checkout.")
    pick(find(dialog, "Author"), "claude")
    pick(find(dialog, "Reviewer"), "codex")
    studio.shoot("new-run", shell)
    window.open_settings()
    dialog = shown()
    click_tab(find(dialog, "Settings for", QTabBar), "shop, only for me")
    studio.shoot("settings", dialog)


def main() -> None:
    IMAGES.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        scene = screenshot_scene.stage(root, stack)
        stack.callback(_cancel_runs, scene)
        start_app(root, FIRST_SIZE, SCALE)
        studio = Studio(scene.ledger, scene.project, root, FIRST_SIZE)
        stack.callback(studio.context.close)
        take_all(studio, scene)


def start_app(root: Path, size: QSize, scale: int) -> None:
    os.environ["QT_SCALE_FACTOR"] = str(scale)
    screen = {"width": size.width() * scale, "height": size.height() * scale}
    (config := root / "screen.json").write_text(json.dumps({"screens": [screen]}))
    Collector(QApplication(["forkyard", "-platform", f"offscreen:configfile={config}"]))


def _is_active(scene: screenshot_scene.Scene, run_id: str) -> bool:
    with scene.ledger.read() as db:
        return get_run(db, run_id).is_active


def _cancel_runs(scene: screenshot_scene.Scene) -> None:
    cancel_goal(scene.ledger, scene.goal.id)
    with scene.ledger.read() as db:
        active = runs_with_status(db, ACTIVE)
    for run in active:
        actions.cancel(scene.ledger, run.id)
    wait_for(lambda: not any(_is_active(scene, run.id) for run in active))


if __name__ == "__main__":
    main()
