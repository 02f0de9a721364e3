"""Commands on an SSH host behave as they do on this machine."""

import asyncio
import random
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forkyard.forks.providers.remote_check import check_connection, host_named
from forkyard.hosts.interface import HostLostError, ProgramMissingError
from forkyard.hosts.logged_command import run_logged
from forkyard.hosts.remote import marked_processes
from forkyard.hosts.remote.host import RemoteHost
from forkyard.hosts.remote.process import split_at_mark
from forkyard.settings.files import user_settings
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.processes import working_in
from tests.backends.talking import until
from tests.support.commands import sleepers, wait_for
from tests.support.scripted import register

AWKWARD = 'it\'s "a" $(touch pwned) `touch pwned` \\ ; * ! ) } %s 界\n-n'
BACKGROUND = "(trap '' TERM; setsid sleep 600 &) >/dev/null 2>&1; env -i sleep 600"


def check(name="box"):
    settings = user_settings()
    return check_connection(name, settings.hosts[name], settings)


def test_arguments_variables_and_streams_arrive_unchanged_over_one_login(sshd, box, tmp_path):
    folder = tmp_path / AWKWARD
    folder.mkdir()
    script = 'printf "%s|%s|%s" "$1" "$TEXT" "$PWD"; echo oh >&2; exit 255'
    done = box.run(["sh", "-c", script, "sh", AWKWARD], cwd=str(folder), env={"TEXT": AWKWARD})
    assert done.stdout.decode() == f"{AWKWARD}|{AWKWARD}|{folder}"
    assert (done.exit_code, done.stderr) == (255, b"oh")
    noise = random.Random(1).randbytes(5_000_000)
    assert box.run(["cat"], cwd="/", stdin=noise).stdout == noise
    # Input that a command leaves unread is never run by the shell.
    assert box.run(["true"], cwd=str(folder), stdin=b"touch pwned\n" * 50_000).exit_code == 0
    assert box.run(["cat"], cwd="/").stdout == b""

    @given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), min_size=1))
    def any_words(words):
        printed = box.run(["printf", "%s\\0", *words], cwd="/").stdout
        assert printed.decode().split("\0")[:-1] == words

    any_words()
    with pytest.raises(ProgramMissingError, match='"nothing" is not installed on box'):
        box.run(["nothing"], cwd="/", stdin=b"unread")
    with pytest.raises(ForkyardError, match="no longer exists on box"):
        box.run(["true"], cwd=str(tmp_path / "gone"))
    with pytest.raises(BadInputError, match="cannot set the variable"):
        box.run(["true"], cwd="/", env={"A;touch pwned": ""})
    assert sshd.logins == 1
    assert not list(tmp_path.rglob("pwned"))
    with ThreadPoolExecutor(3) as pool:
        echoed = pool.map(lambda n: box.run(["echo", str(n)], cwd="/").stdout, range(30))
    assert list(map(int, echoed)) == list(range(30))


def test_a_program_is_found_as_in_a_terminal_there(sshd, box):
    tool = sshd.home / "tools" / "bot"
    tool.parent.mkdir()
    tool.write_text("#!/bin/sh\necho here\n")
    tool.chmod(0o755)
    # As nvm does it. The daemon keeps the profile's output open.
    profile = 'read -r answer; sleep 600 &\ncase $- in *i*) PATH="$HOME/tools:$PATH";; esac\n'
    (sshd.home / ".profile").write_text(f"cd\n{profile}")
    for name in ("bot", "~/tools/bot", "/opt/laptop/bot", "C:\\A B\\bot.cmd"):
        assert box.which(name) == str(tool)
        assert box.run([name], cwd="/").stdout == b"here\n"
    assert box.which("nothing") is None


def test_a_command_gives_its_own_status_and_whole_output_and_is_ended_at_its_limit(box, tmp_path):
    log, folder = tmp_path / "log", tmp_path / "work"
    folder.mkdir()

    def run(command, timeout=None):
        logged = run_logged(box, command, cwd=str(folder), log=log, timeout=timeout)
        return asyncio.run(logged).exit_code

    assert run("head -c 20000000 /dev/zero; printf end >&2; exit 255") == 255
    assert log.read_bytes() == bytes(20_000_000) + b"end"
    assert run("kill 0") == 128 + signal.SIGTERM
    assert run("sleep 600", timeout=0.5) is None
    with pytest.raises(TimeoutError):
        box.run(["sleep", "600"], cwd=str(folder), timeout=2)
    assert not list(working_in(folder))
    assert run("sleep 600 & echo started") == 0
    assert log.read_text() == "started\n"
    assert wait_for(lambda: sleepers(folder))
    with pytest.raises(ProgramMissingError):
        asyncio.run(box.spawn(["nothing"], cwd="/"))


@pytest.mark.parametrize(
    "listing", [marked_processes.FROM_PROC, marked_processes.FROM_PS], ids=["proc", "ps"]
)
def test_a_forks_processes_are_ended_and_no_others(box, tmp_path, listing, monkeypatch):
    monkeypatch.setattr(marked_processes, "GRACE_SECONDS", 0.3)
    folder = tmp_path / "fork"
    folder.mkdir()
    tag = f"test-{random.getrandbits(64)}"

    async def start_both_and_end_one():
        ours = await RemoteHost(box.transport, tag).spawn(box.shell(BACKGROUND), cwd=str(folder))
        theirs = await RemoteHost(box.transport, f"{tag}.dev").spawn(
            ["sleep", "601"], cwd=str(folder)
        )
        await until(lambda: len(sleepers(folder)) == 3)
        folder.rmdir()
        marked_processes.end_marked(box.script, ("FORKYARD_FORK", tag), str(folder), listing)
        assert [process.cmdline() for process in sleepers(folder)] == [["sleep", "601"]]
        for process in (ours, theirs):
            await process.end()

    asyncio.run(start_both_and_end_one())
    assert not list(working_in(folder))


def test_a_connection_that_goes_silent_is_noticed_and_its_command_ended(sshd, tmp_path):
    options = user_settings().hosts["box"].ssh_options
    sshd.register(ssh_options=[*options, "-oServerAliveInterval=1", "-oServerAliveCountMax=3"])

    async def lose_it():
        box = host_named("box", user_settings())
        process = await box.spawn(["sleep", "600"], cwd=str(tmp_path))
        for connection in sshd.connections():
            connection.suspend()
        with pytest.raises(HostLostError, match="connection to box dropped"):
            await process.wait()
        assert sleepers(tmp_path)
        await process.end()

    asyncio.run(lose_it())
    assert not sleepers(tmp_path)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"address": "stranger"}, "host key of box is unknown"),
        ({"address": "impostor"}, "not the one that ssh knows"),
        ({"address": "intruder"}, "refused your SSH key"),
        ({"address": "-oProxyCommand=x"}, "must be an alias or user@host"),
        ({"address": "box -p 22"}, "go in ssh_options"),
        ({"workspace": ".profile/forks"}, "workspace .profile/forks cannot be used"),
    ],
)
def test_each_way_to_fail_has_its_own_message(sshd, values, words):
    sshd.register(**values)
    with pytest.raises(ForkyardError, match=words):
        check()
    assert not (sshd.folder / "no_known_hosts").exists()


def test_a_host_that_is_down_stuck_or_without_git_says_so(sshd, box, monkeypatch):
    (sshd.home / "bin").mkdir()
    for name in ("sh", "head", "cat"):
        (sshd.home / "bin" / name).symlink_to(box.which(name))
    (sshd.home / ".profile").write_text('PATH="$HOME/bin"')
    with pytest.raises(ForkyardError, match="The host box has no git"):
        check()
    (sshd.home / "bin/git").write_text("#!/bin/sh\necho git version 2.25.1")
    (sshd.home / "bin/git").chmod(0o755)
    with pytest.raises(ForkyardError, match=r"has git version 2\.25\.1"):
        check()
    (sshd.home / ".profile").write_text("cd; sleep 20")
    with monkeypatch.context() as patch, pytest.raises(HostLostError, match="gave no shell"):
        patch.setattr("forkyard.hosts.remote.shell.LOGIN_SECONDS", 1)
        patch.setattr("forkyard.hosts.remote.process.LOGIN_SECONDS", 1)
        check()
    sshd.stop()
    with pytest.raises(HostLostError, match=r"(?s)box cannot be reached.*Connection refused"):
        check()
    with pytest.raises(HostLostError, match="box cannot be reached"):
        asyncio.run(box.spawn(["true"], cwd="/"))
    sshd.register(ssh_options=[*box.transport.options, "-oNoSuchOption=1"])
    with pytest.raises(HostLostError, match="Correct its ssh_options"):
        check()


def test_the_connection_test_goes_through_a_jump_host_and_names_the_agents(sshd):
    sshd.register(address="jumped", workspace="~/my yard")
    register("mine", kind="command", command=["cat"])
    assert check() == f"Connected. Forks go in {sshd.home}/my yard. Ready there: mine."
    assert (sshd.home / "my yard").stat().st_mode & 0o777 == 0o700


@given(st.lists(st.binary(max_size=6) | st.sampled_from([b"\x1e", b"\x1ema"])), st.integers(1, 9))
def test_the_mark_is_found_however_the_output_is_cut(pieces, size):
    output, mark = b"".join(pieces), b"\x1emarked-here"
    stream, passed, held = output + mark + b"7\n", b"", b""
    for at in range(0, len(stream), size):
        sure, held = split_at_mark(held + stream[at : at + size], mark)
        passed += sure
    assert (passed, held) == (output, mark + b"7\n")
