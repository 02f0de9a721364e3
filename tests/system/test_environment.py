import os
import sys
from pathlib import Path

import pytest

from forkyard.hosts.local import LocalHost
from forkyard.system import environment, folders, launcher
from forkyard.system.environment import command_environment
from forkyard.system.errors import ForkyardError
from tests.system.children import WINDOWS

with_login_shell = pytest.mark.skipif(WINDOWS, reason="Windows gives every program the same PATH")


@pytest.fixture
def from_a_menu(monkeypatch, tmp_path):
    monkeypatch.setattr(environment, "_from_login_shell", False)  # Undone after the test.
    monkeypatch.chdir(tmp_path)
    os.environ.update(PATH="/usr/bin:/bin", SHELL="/bin/bash")
    environment.use_login_shell()


def write_program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@with_login_shell
@pytest.mark.parametrize("shell", ["/bin/bash", "/bin/sh"])
def test_an_agent_and_its_node_are_found_through_the_login_shell(from_a_menu, home, shell):
    write_program(home / "npm" / "agent", "#!/usr/bin/env own-node\n")
    write_program(home / "nvm" / "own-node", '#!/bin/sh\necho "node ran $1"\n')
    (home / ".profile").write_text(
        'echo "Welcome, PATH=/wrong"\nsleep 600 &\nread answer\n'
        'export PATH="$HOME/npm:$HOME/nvm:$PATH" NOTE="two\nlines=2"\n'
    )
    os.environ["SHELL"] = shell
    host = LocalHost()
    assert host.run(["agent"], cwd=str(home)).stdout.decode() == f"node ran {home}/npm/agent\n"
    assert host.environment["NOTE"] == "two\nlines=2"
    assert launcher.own_environment()["PATH"].startswith(f"{home}/npm:")


@with_login_shell
@pytest.mark.parametrize("text", [None, "#!/bin/sh\nexit 1\n", "#!/bin/sh\nexec sleep 600\n"])
def test_a_login_shell_that_is_gone_fails_or_hangs_leaves_the_path(
    from_a_menu, home, text, monkeypatch, caplog
):
    monkeypatch.setattr(environment, "_LOGIN_SECONDS", 0.3)
    if text:
        write_program(home / "shell", text)
    os.environ["SHELL"] = str(home / "shell")
    assert command_environment()["PATH"] == "/usr/bin:/bin"
    assert f"The login shell {home}/shell gave no environment" in caplog.text


@with_login_shell
def test_the_login_shell_does_not_move_the_windows_own_processes(from_a_menu, home, monkeypatch):
    del os.environ["FORKYARD_HOME"]
    (home / ".profile").write_text("export XDG_DATA_HOME=~/other FORKYARD_HOME=~/another\n")
    windows_folders = folders.data(), folders.config()
    monkeypatch.setattr(os, "environ", launcher.detached(launcher.own_environment()))
    assert (folders.data(), folders.config()) == windows_folders


def test_commands_get_no_path_into_the_source_or_into_forkyard(tmp_path):
    source, sibling = tmp_path / "shop", tmp_path / "shop-tools"
    os.environ.update(
        PATH=os.pathsep.join(
            map(str, (source / ".venv" / "bin", sibling, Path(sys.prefix, "bin")))
        ),
        PYTHONPATH=str(source),
        VIRTUAL_ENV=str(source / ".venv"),
        GIT_DIR=str(tmp_path / "hook.git"),
        API_URL="https://example.com:8080/a;b",
    )
    given = command_environment(source)
    assert given["PATH"] == str(sibling)
    assert given["API_URL"] == "https://example.com:8080/a;b"
    assert not {"PYTHONPATH", "VIRTUAL_ENV", "GIT_DIR"} & set(given)


def test_a_repository_in_the_home_folder_itself_hides_nothing(home):
    os.environ["PATH"] = str(home / "bin")
    given = command_environment(home)
    assert (given["HOME"], given["PATH"]) == (str(home), str(home / "bin"))


def test_a_data_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    os.environ["FORKYARD_HOME"] = str(tmp_path / "file" / "yard")
    with pytest.raises(ForkyardError, match=r"Cannot create the folder .*yard.*FORKYARD_HOME"):
        folders.data()
