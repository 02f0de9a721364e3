import os
import subprocess

import pytest

# Downloads need the real environment: its proxies, mirrors and certificates.
REAL_ENVIRONMENT = dict(os.environ)


@pytest.fixture
def outside(request, tmp_path):
    """Runs a program from a folder of the checkout, in the real environment."""
    root = request.config.rootpath

    def run(*argv, folder="."):
        environment = {"UV_CACHE_DIR": str(root / ".cache" / "uv"), **REAL_ENVIRONMENT}
        environment["FORKYARD_BUILD_ROOT"] = str(tmp_path)
        done = subprocess.run(
            argv,
            cwd=root / folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run
