"""`forkyard --on HOST COMMAND`, through a real sshd."""

import json
import os
import subprocess

import pytest

from forkyard import __version__
from forkyard.runs.records import prompt_of
from forkyard.servers import commands
from forkyard.servers.client import ServerClient
from forkyard.servers.server import LinkError, Server, server_named
from forkyard.settings.schema import ServerSettings
from forkyard.system.errors import BadInputError
from tests.support.commands import FORKYARD, forkyard
from tests.support.terminals import Terminal

AWKWARD = 'It\'s "$HOME" `id` é\n; %PATH% \\ !x'


def test_a_command_runs_there_with_the_login_environment(yard, box, tmp_path):
    os.environ["FORKYARD_HOME"], there = str(tmp_path / "laptop"), os.environ["FORKYARD_HOME"]
    box.register()
    asked = ("run", "-C", yard.repo, "--check", 'test "$FROM_PROFILE" = yes', "--json", AWKWARD)
    (box.home / ".bashrc").unlink()
    run = json.loads(forkyard("--on", "box", *asked).stdout)
    assert not (tmp_path / "laptop" / "ledger.db").exists()
    assert 'no run "x"' in forkyard("--on=box", "show", "x", status=2).stderr
    assert "give ./shop" in forkyard("--on", "box", "shop", status=2).stderr
    os.environ["FORKYARD_HOME"] = there
    with yard.ledger.read() as db:
        assert (run["status"], prompt_of(db, run["id"])) == ("approved", AWKWARD)


def test_in_a_terminal_a_forks_shell_opens_there(yard, box):
    run = yard.run()
    terminal = Terminal([*FORKYARD, "--on", "box", "forks", "shell", run.fork_id], yard.repo)
    terminal.enter('echo "$(cat a.txt) on $SSH_TTY"; exit 7')
    terminal.wait_for("changed on /dev/")
    assert terminal.exit_status() == 7


def test_a_missing_or_different_version_is_named_with_the_command_to_install(box):
    def refusal(name="box"):
        with pytest.raises(LinkError) as raised:
            ServerClient(server_named(name)).connect()
        return str(raised.value)

    install = f"Run `pipx install --force .` there, in a clone of Forkyard {__version__}."
    box.install("echo forkyard, version 0.2.0")
    assert refusal().startswith("box has Forkyard 0.2.0.") and install in refusal()
    assert "has Forkyard 0.2.0" in forkyard("--on", "box", "runs", status=1).stderr
    box.program.rename(box.home / "elsewhere")
    assert refusal().startswith("box has no Forkyard.") and install in refusal()
    box.register(program=str(box.home / "elsewhere"))
    assert "has Forkyard 0.2.0" in refusal()
    box.register("intruder")
    assert "refused your SSH key" in refusal("intruder")
    box.network.cut()
    assert "box cannot be reached" in refusal()
    assert "No connection to box" in forkyard("--on", "box", "runs", status=255).stderr


def test_a_program_that_only_the_login_shell_finds_is_found(box):
    (folder := box.home / "my tools").mkdir()
    box.program.rename(folder / "forkyard")
    with (box.home / ".profile").open("a") as profile:
        profile.write('PATH="$HOME/my tools:$PATH"\n')
    argv = server_named("box").command(["--version"])
    assert subprocess.check_output(argv, text=True).endswith(f"version {__version__}\n")


@pytest.mark.parametrize("name", ["", "-oProxyCommand=x", "a b", "box\n", "a;b", "x" * 200])
def test_a_name_that_ssh_could_misread_is_refused(name):
    with pytest.raises(BadInputError, match="alias of ssh"):
        server_named(name)


def test_windows_is_given_nothing_for_its_shell_to_read(monkeypatch):
    line = Server("pc", ServerSettings(windows=True)).command(["run", AWKWARD])[-1]
    program, entry, word = line.split()
    assert (program, entry, commands.unpacked(word)) == ("forkyard", "asked", ["run", AWKWARD])
    monkeypatch.setattr(commands, "__version__", "9.0.0")
    with pytest.raises(SystemExit, match=rf"has Forkyard 9\.0\.0.*clone of Forkyard {__version__}"):
        commands.unpacked(word)
