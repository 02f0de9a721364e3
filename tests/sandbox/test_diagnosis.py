"""What a failed command is said to have lacked, in the real sandbox."""

import asyncio
import os

import pytest

from forkyard.hosts.sandbox.diagnosis import run_diagnosed
from tests.support.repos import git

FETCH = "import urllib.request as u; u.urlopen('http://packages.invalid/')"
QUIET_FETCH = f"try: {FETCH}\nexcept OSError: pass"
USES_URL = "import os, sys\nif '@' not in os.getenv('DATABASE_URL', ''): sys.exit('no sign-in')"


@pytest.fixture
def kept(sandbox, tmp_path):
    """`kept(source)` gives what a Python program that fails was refused."""
    os.environ |= {"DATABASE_URL": "postgres://me:hunter2@db/shop", "API_TOKEN": "hunter2"}

    def kept(source, **settings):
        host, log = sandbox(**settings), tmp_path / "log"
        git(host.scope.folder, "init", "-q")
        (host.scope.folder / "check.py").write_text(source)
        cwd = str(host.scope.folder)
        result = asyncio.run(run_diagnosed(host, "python3 check.py", cwd=cwd, log=log, timeout=60))
        assert result.exit_code and "hunter2" not in log.read_text()
        return [(each.setting, each.value) for each in result.kept]

    return kept


def test_a_host(kept):
    assert kept(FETCH) == [("hosts", "packages.invalid")]
    direct = "import socket; socket.create_connection(('a.example.com', 443)).recv(1)[0]"
    assert kept(direct) == [("hosts", "a.example.com")]


def test_a_variable_and_not_one_that_is_merely_mentioned(kept):
    assert kept(f"# API_TOKEN\n{USES_URL}") == [("env", "DATABASE_URL")]


def test_a_port_on_which_something_listens(kept, web):
    dial = "import socket; socket.create_connection(('localhost', {}))"
    assert kept(dial.format(port := web().port)) == [("local_ports", str(port))]
    assert kept(dial.format(1)) == []


def test_a_path_that_exists_outside(kept, home, tmp_path):
    (home / "my data").mkdir()
    (home / "my data/a").touch()
    for path in (f"'{home}/my data/a'", "os.path.expanduser('~/my data/a')"):
        assert kept(f"import os; open({path})") == [("read", "~/my data/a")]
    (tmp_path / "checkout/a").touch()
    assert kept(f"open('{tmp_path}/checkout/a')") == []
    assert kept(f"open('{home}/my data/b', 'w')", read=["~/my data"]) == [("write", "~/my data")]


def test_a_registrys_sign_in(kept, home):
    (home / ".npmrc").write_text("//packages.invalid/:_authToken=hunter2")
    said = "raise SystemExit('401 Unauthorized - GET https://packages.invalid/a')"
    assert kept(said) == [("read", str(home / ".npmrc"))]


@pytest.mark.parametrize(
    "source",
    [
        f"{QUIET_FETCH}\nassert 1 == 2",
        "import os, random; assert os.getenv('API_TOKEN') == 'a', random.random()",
        "raise SystemExit('credentials.py:401: API_TOKEN is unused')",
        "import os; open(os.path.expanduser('~/nowhere'))",
        # It passes when it is run again, with or without the variable.
        "import os; was = os.path.exists('ran'); open('ran', 'w'); assert was, 'API_TOKEN'",
    ],
)
def test_an_ordinary_failure_lacks_nothing(kept, source):
    assert kept(source) == []
