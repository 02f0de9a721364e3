"""Every test gets a temporary HOME and an environment built from nothing."""

import gc
import logging
import os
import re
import sys
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path
from unittest import mock

import psutil
import pytest
from hypothesis import HealthCheck, settings
from sqlalchemy import create_engine

from forkyard.ledger.store import Ledger
from forkyard.projects.opening import open_project
from forkyard.system.loaded_parent import SOCKET_VARIABLE
from forkyard.system.processes import end_trees
from tests.support.agent_homes import SYSTEM_PATH, agent_environment
from tests.support.loaded_parent import loaded_parent
from tests.support.model_server import ModelServer
from tests.support.repos import make_repo

# `packaging/dev.py test` installs the pinned agent programs here.
CACHE = Path(__file__).parent.parent / ".cache"
AGENTS = CACHE / "agents" / "node_modules" / ".bin"
WINDOWS_NEEDS = ("PATH", "PATHEXT", "SYSTEMROOT", "COMSPEC", "TEMP", "TMP")

os.environ["QT_QPA_PLATFORM"] = "offscreen"
gc.set_threshold(50_000)  # With the default, collecting takes a sixth of this process's time.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

MARK_OF_FIXTURE = {
    "gitea_server": "forge",
    "model": "agents",
    "sshd": "sshd",
    "box": "sshd",
    "outside": "packaging",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests that `dev.py test --quick` leaves out, by the fixtures that they use."""
    for item in items:
        for fixture in MARK_OF_FIXTURE.keys() & item.fixturenames:
            item.add_marker(MARK_OF_FIXTURE[fixture])
        # These two programs take many seconds to start.
        if "model" in item.fixturenames and re.search(r"\[.*(gemini|opencode)", item.name):
            item.add_marker("slow")


@pytest.fixture(scope="session", autouse=True)
def shared_statements():
    """Each test has a new database. Compiling the same SQL for each would take a tenth of it."""
    first = create_engine("sqlite://")
    first.connect().close()  # The dialect learns SQLite's version.

    def sharing(*arguments, **options):
        engine = create_engine(*arguments, **options)
        engine.dialect, engine._compiled_cache = first.dialect, first._compiled_cache
        return engine

    with mock.patch("forkyard.ledger.store.create_engine", sharing):
        yield


@pytest.fixture(scope="session")
def shared_parent():
    with loaded_parent() if sys.platform == "linux" else nullcontext() as path:
        yield path


@pytest.fixture(autouse=True)
def home(tmp_path, shared_parent, request):
    home = tmp_path / "home"
    home.mkdir()
    (home / ".gitconfig").write_text("[user]\nname = Dev\nemail = dev@example.com\n")
    environment = {
        "HOME": str(home),
        "FORKYARD_HOME": str(tmp_path / "yard"),
        "PATH": SYSTEM_PATH,
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "GIT_CONFIG_NOSYSTEM": "1",
        "QT_QPA_PLATFORM": "offscreen",
        "PYTEST_CURRENT_TEST": os.environ.get("PYTEST_CURRENT_TEST", ""),
    }
    if shared_parent and not request.node.get_closest_marker("cold"):
        environment[SOCKET_VARIABLE] = shared_parent
    if sys.platform == "win32":
        environment |= {name: os.environ[name] for name in WINDOWS_NEEDS if name in os.environ}
        environment["USERPROFILE"] = str(home)
    started = psutil.Process().create_time()
    with mock.patch.dict(os.environ, environment, clear=True):
        yield home
    end_trees(list(_processes_started_in(tmp_path, started)), grace=0)


def _processes_started_in(folder, since):
    """Detached workers and agents that this test started: they work inside its folder."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.create_time() >= since:  # noqa: SIM102
                if Path(process.cwd()).is_relative_to(folder):
                    yield process


@pytest.fixture(autouse=True)
def no_logged_errors(caplog):
    """A skipped projection is only logged. A test that expects one calls caplog.clear()."""
    yield
    # A command that ran in this process left its log file in a folder that is about to go.
    for handler in logging.root.handlers[:]:
        if type(handler) is logging.FileHandler:
            logging.root.removeHandler(handler)
            handler.close()
    errors = [r for r in caplog.get_records("call") if r.levelno >= logging.ERROR]
    assert not [r for r in errors if r.name.startswith("forkyard")], caplog.text


@pytest.fixture
def new_git():
    """A git that knows reftable, whatever the system's is."""
    os.environ["PATH"] = f"{CACHE / 'git' / 'bin'}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture
def ledger():
    ledger = Ledger()
    yield ledger
    ledger.close()


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "shop")


@pytest.fixture
def project(ledger, repo):
    return open_project(ledger, repo)


@pytest.fixture
def yard(ledger, project):
    from tests.support.runs import Yard

    return Yard(ledger, project)


@pytest.fixture
def model(home):
    """`model(rules)` starts the scripted model and puts the real agent programs on the PATH."""
    with ExitStack() as stack:

        def start(rules=(), **script):
            server = stack.enter_context(ModelServer({"rules": list(rules), **script}))
            os.environ.update(agent_environment(home, server.url, AGENTS))
            return server

        yield start


@pytest.fixture(scope="session")
def gitea_server():
    from tests.support.gitea import running_gitea

    with running_gitea() as server:
        yield server


@pytest.fixture
def gitea(gitea_server, repo, home):
    """`repo`, pushed to a repository of its own on a real Gitea, and signed in there."""
    from tests.support.gitea import Hosted

    return Hosted(gitea_server, repo, home)
