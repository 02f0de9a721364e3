"""`python -m tests.benchmarks.window_probe SCRIPT STARTED [ARGUMENT...]`

Starts `forkyard` as a user does, or a bare window for the script "bare". From its first paint, a
generator in `window_scripts` takes a step on the UI thread after each pause that it yields.
"""

import os
import sys
import time

script, started, *arguments = sys.argv[1:]
figures = {}


def watch(window_class):
    def paint(window, _):
        if not figures:
            figures["shown"] = time.time() - float(started)
            from tests.benchmarks import window_scripts

            take_step(getattr(window_scripts, script)(window, figures, float(started), *arguments))

    window_class.paintEvent = paint


def take_step(steps):
    from PySide6.QtCore import Qt, QTimer

    try:
        pause = next(steps, None)
    except Exception:
        sys.__excepthook__(*sys.exc_info())
        os._exit(1)
    if pause is None:
        import json

        print(json.dumps(figures), flush=True)
        os._exit(0)
    if not timers:
        timers.append(QTimer(singleShot=True, timerType=Qt.TimerType.PreciseTimer))
        timers[0].timeout.connect(lambda: take_step(steps))
    timers[0].start(round(pause * 1000))


timers = []
if script == "bare":
    from PySide6.QtWidgets import QApplication, QMainWindow

    class Bare(QMainWindow):
        pass

    watch(Bare)
    application, bare = QApplication([]), Bare()
    bare.show()
    application.exec()
else:
    from forkyard.cli.main import main
    from forkyard.ui.boot.shell import Shell

    watch(Shell)
    sys.argv[1:] = []
    main()
