"""Records docs/images/run.gif: one real run in the real window, from its prompt to its merge.

    .venv/bin/python packaging/animation.py

It needs what screenshots.py needs. Waits in which nothing changes are cut.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from screenshots import IMAGES, Studio, start_app  # isort: skip  (It puts the tests on the path.)

from PySide6.QtCore import QSize
from PySide6.QtTest import QTest

import screenshot_scene
from bootstrap.environments import build_environment
from forkyard.runs.records import runs_with_status
from forkyard.runs.status import ACTIVE, RunStatus
from forkyard.samples import demo
from tests.support.clicks import click, find, pick, settle, until
from tests.support.windows import new_run, titles

SIZE = QSize(1280, 720)
MAX_BYTES = 1_500_000
# How long a frame is shown, in milliseconds.
TYPING, WORKING, READING = 200, 450, 2500


class Camera:
    def __init__(self, studio: Studio, folder: Path) -> None:
        self._studio, self._folder, self._count = studio, folder, 0

    def frame(self, milliseconds: int) -> None:
        settle(self._studio.context)
        self._studio.require_presentable(self._studio.shell)
        self._count += 1
        self._studio.shell.grab().save(str(self._folder / f"{self._count:05}-{milliseconds}.png"))

    def film(self, is_over: Callable[[], object]) -> None:
        while not is_over():
            _wait(0.5)
            self.frame(WORKING)
        _wait(2)
        self.frame(READING)


def record(studio: Studio, camera: Camera) -> None:
    def runs(*statuses: RunStatus) -> list[object]:
        with studio.ledger.read() as db:
            return list(runs_with_status(db, statuses))

    studio.use_theme("light")
    form = new_run(studio.shell)
    pick(find(form, "Author"), "claude")
    pick(find(form, "Reviewer"), "codex")
    for word in demo.PROMPT.split():
        QTest.keyClicks(find(form, "Prompt"), f"{word} ")
        camera.frame(TYPING)
    camera.frame(READING // 2)
    click(form, "Start run")
    until(lambda: runs(*ACTIVE) and titles(studio.shell))
    camera.film(lambda: not runs(*ACTIVE))
    click(studio.shell, "Merge into main")
    camera.film(lambda: runs(RunStatus.MERGED))


def main() -> None:
    encoder = [build_environment(), Path(__file__).with_name("gif.py")]
    output = IMAGES / "run.gif"
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        ledger, project = screenshot_scene.open_shop(root, stack)
        start_app(root, SIZE, scale=1)
        studio = Studio(ledger, project, root, SIZE)
        stack.callback(studio.context.close)
        (frames := root / "frames").mkdir()
        record(studio, Camera(studio, frames))
        subprocess.run([*encoder, frames, output], check=True)
    if (size := output.stat().st_size) > MAX_BYTES:
        sys.exit(f"{output.name} has {size:,} bytes, and the limit is {MAX_BYTES:,}.")
    print(f"docs/images/{output.name}")


def _wait(seconds: float) -> None:
    end = time.monotonic() + seconds
    until(lambda: time.monotonic() > end)


if __name__ == "__main__":
    main()
