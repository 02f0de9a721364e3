"""One loaded parent for the tests' commands and workers, which would each import for a second."""

import os
import select
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@contextmanager
def loaded_parent(module=__name__):
    """Gives the path of its socket. The module's main calls `serve_callers`."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path := str(Path(folder, "parent")))
        listener.listen(128)
        with subprocess.Popen(
            [sys.executable, "-P", "-m", module, str(listener.fileno())],
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            cwd=folder,
            env={"HOME": folder, "LANG": "C.UTF-8", "PATH": "/usr/bin:/bin", "PYTHONPATH": ROOT},
        ):
            yield path


def serve_callers(main):
    from forkyard.cli.serve import preload
    from forkyard.system.loaded_parent import serve

    serve(socket.socket(fileno=int(sys.argv[1])), os.dup(0), preload(), main)


if __name__ == "__main__":
    if 0 in select.select([0, int(sys.argv[1])], [], [])[0]:  # Many tests never call.
        sys.exit()
    from forkyard.cli.main import main

    serve_callers(main)
