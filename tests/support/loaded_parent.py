"""One loaded parent for the tests' commands and workers, which would each import for a second."""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def loaded_parent():
    """Gives the path of its socket."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path := str(Path(folder, "parent")))
        listener.listen(128)
        with subprocess.Popen(
            [sys.executable, "-P", __file__, str(listener.fileno())],
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            cwd=folder,
            env={"HOME": folder, "LANG": "C.UTF-8", "PATH": "/usr/bin:/bin"},
        ):
            yield path


if __name__ == "__main__":
    from forkyard.cli.main import main
    from forkyard.cli.preloading import preload
    from forkyard.system.loaded_parent import serve

    serve(socket.socket(fileno=int(sys.argv[1])), os.dup(0), preload(), main)
