"""Does the whole job with an installed Forkyard. Run it with that copy's own Python:

  python -I -B smoke.py COMMAND FOLDER STEP...

COMMAND is the installed launcher and FOLDER is for scratch files. Forkyard's data goes where
the environment says, so give it a home of its own.
"""

import importlib
import json
import os
import pkgutil
import subprocess
import sys
import time
from pathlib import Path

import forkyard
from forkyard.settings.toml_text import user_file
from forkyard.system import folders

COMMAND, FOLDER = sys.argv[1], Path(sys.argv[2])
PROJECT = FOLDER / "my project é"
# Linux has the sandbox by default. Elsewhere a run would wait for consent to its checks.
SANDBOXED = sys.platform == "linux"
PERMISSIONS = () if SANDBOXED else ("--permissions=auto",)
# Author and reviewer in one. The author's change is a copy of the environment that it was given.
AGENT = """
import json, os, re, sys
prompt = sys.stdin.buffer.read().decode()
if marker := re.search("VERDICT-[0-9a-f]{16}:", prompt):
    print(marker[0], "APPROVE")
else:
    with open("environment.json", "w") as file:
        json.dump(dict(os.environ), file)
"""
TASK = f"""
import os, sys
with open(sys.stdin.buffer.read().split()[0], "w") as file:
    file.write("there" if os.path.exists({str(PROJECT / "click.py")!a}) else "hidden")
"""
WAITING = """
import os, time
with open("turns", "a") as file:
    file.write(os.environ["ASKED_BY"] + "\\n")
while not os.path.exists("go"):
    time.sleep(0.1)
"""


def call(*argv, stdin="", **options):
    done = subprocess.run(
        argv, input=stdin, capture_output=True, encoding="utf-8", errors="replace", **options
    )
    assert done.returncode == 0, f"{argv}: exit {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout


def ask(*arguments, **options):
    return json.loads(call(COMMAND, *arguments, "--json", **options))


def await_approval(look):
    deadline, run = time.monotonic() + 600, None
    while not (run := look()) or run["status"] in ("queued", "running"):
        assert time.monotonic() < deadline, f"The run did not end: {run}"
        time.sleep(2)
    assert run["status"] == "approved", run
    return run


def stop(home):
    """The demos have data folders of their own, whose supervisors an installer does not know."""
    deadline, environment = time.monotonic() + 300, {**os.environ, "FORKYARD_HOME": str(home)}
    while subprocess.call([COMMAND, "serve", "--stop"], env=environment):
        assert time.monotonic() < deadline, f"The supervisor of {home} stays."


def doctor():
    """The launcher starts, a new database is migrated, and git and Qt are found."""
    assert forkyard.__version__ in call(COMMAND, "--version")
    states = {finding["name"]: finding["state"] for finding in ask("doctor")}
    assert [states[name] for name in ("git", "database", "qt")] == ["ok"] * 3, states


def demo():
    """The demo's check fails, then passes, and the run is approved."""
    run = ask("demo")
    assert (run["status"], run["attempt"]) == ("approved", 2), run
    assert run["checks"] == [{"name": "test", "exit_code": 0}], run
    stop(folders.data_path() / "demo")


def run():
    """A detached worker takes a run to approved, and its agent inherits no path of this copy."""
    PROJECT.mkdir()
    (PROJECT / "click.py").write_text("raise SystemExit('Forkyard imported the project.')")
    identity = [("config", "user.name", "Dev"), ("config", "user.email", "dev@example.com")]
    for arguments in (("init",), *identity, ("add", "."), ("commit", "--message=First")):
        call("git", *arguments, cwd=PROJECT)
    add_backend("own", AGENT)
    check = "git hash-object environment.json"
    options = ("--author=own", "--reviewer=own", f"--check={check}", "--detach")
    queued = ask("run", *options, *PERMISSIONS, "Note the environment", cwd=PROJECT)
    done = await_approval(lambda: ask("show", queued["id"]))
    (FOLDER / "run.json").write_text(json.dumps(done))
    given = json.loads(call("git", "show", f"{done['commit']}:environment.json", cwd=PROJECT))
    assert given["FORKYARD_FORK"] == done["fork"]["id"]
    assert not {name: value for name, value in given.items() if sys.prefix in value}


def supervisor():
    """A killed supervisor is replaced by the next command, and `serve --stop` ends that one."""
    import psutil

    from forkyard.system import locks, supervision

    stop(folders.data_path())
    with subprocess.Popen([COMMAND, "serve"], stderr=subprocess.PIPE) as serving:
        assert b"Supervising" in serving.stderr.readline()
        psutil.Process(first := supervision.read_card()["pid"]).kill()
    ask("runs")
    deadline = time.monotonic() + 300
    while supervision.read_card().get("pid", first) == first:
        assert time.monotonic() < deadline, "No supervisor came."
        time.sleep(0.2)
    stop(folders.data_path())
    assert not locks.is_held(supervision.LOCK)


def add_backend(name, source):
    (script := FOLDER / f"{name}.py").write_text(source)
    agent = json.dumps([sys.executable, "-I", "-B", str(script)])
    with user_file().open("a") as settings:
        settings.write(f'[backends.{name}]\nkind = "command"\ncommand = {agent}\n')


def upgrade():
    """A turn outlasts an upgrade, and the new supervisor has its run finished."""
    add_backend("waits", WAITING)
    options = ("--author=waits", "--reviewer=own", "--check=git hash-object go", "--detach")
    asker = {**os.environ, "ASKED_BY": "smoke"}
    run_id = ask("run", *options, *PERMISSIONS, "Wait", cwd=PROJECT, env=asker)["id"]
    deadline = time.monotonic() + 300
    while not (turns := next(folders.data_path().glob("forks/**/turns"), None)):
        assert time.monotonic() < deadline, ask("show", run_id)
        time.sleep(0.2)
    card = folders.data_path() / "sockets" / "supervisor.json"
    before = json.loads(card.read_text())
    print("upgrade now", flush=True)
    sys.stdin.readline()
    turns.with_name("go").touch()
    while json.loads(card.read_text())["release"] <= before["release"]:  # With no command given.
        assert time.monotonic() < deadline + 600, "The old supervisor stays."
        time.sleep(0.2)
    done = await_approval(lambda: ask("show", run_id))
    assert (done["attempt"], turns.read_text()) == (1, "smoke\n"), done


def goal():
    """A goal's two tasks pass the merge queue, on Linux in the sandbox, and the goal is merged."""
    add_backend("tasks", TASK)
    tasks = FOLDER / "tasks.toml"
    tasks.write_text("".join(f'[[tasks]]\nname = "{n}"\nprompt = "{n}"\n' for n in ("one", "two")))
    options = ("--author=tasks", "--reviewer=own", *PERMISSIONS)
    done = ask("goals", "create", "Both", f"--tasks={tasks}", *options, cwd=PROJECT)
    assert ask("goals", "merge", done["id"])["status"] == "merged"
    seen = {(PROJECT / name).read_text() for name in ("one", "two")}
    assert seen == {"hidden" if SANDBOXED else "there"}, seen


def kept():
    """The earlier run, its fork and the settings are as they were."""
    before = json.loads((FOLDER / "run.json").read_text())
    assert ask("show", before["id"]) == before
    assert Path(before["fork"]["path"], "environment.json").exists()
    assert "[backends.own]" in user_file().read_text()


def mcp():
    """`forkyard mcp` answers the SDK's client, and records what it is told."""
    import anyio
    from mcp import Client, StdioServerParameters

    async def visit():
        server = StdioServerParameters(
            command=COMMAND, args=["mcp", "--agent=smoke"], env=dict(os.environ), cwd=FOLDER
        )
        async with Client(server) as client:
            return await client.call_tool("status", {"state": "testing", "text": "é資"})

    result = anyio.run(visit)
    assert not result.is_error, result
    assert "smoke" in json.dumps(ask("agents"))


def usage():
    """A transcript is read, priced from the bundled list and put on the right day in Tokyo."""
    used = {"input_tokens": 100_000, "output_tokens": 0}
    message = {"id": "m1", "model": "claude-sonnet-4-5", "usage": used}
    row = {"type": "assistant", "timestamp": "2026-01-01T20:00:00Z", "message": message}
    transcript = FOLDER / "claude" / "projects" / "p" / "s.jsonl"
    transcript.parent.mkdir(parents=True)
    transcript.write_text(json.dumps(row) + "\n")
    environment = {**os.environ, "CLAUDE_CONFIG_DIR": str(FOLDER / "claude")}
    days = ("--timezone=Asia/Tokyo", "--since=2026-01-02", "--until=2026-01-02")
    [total] = ask("usage", *days, env=environment)
    assert (total["input"], total["cost_usd"]) == (100_000, 0.3), total


def lexers():
    """The helper process colours code."""
    from forkyard.diffs.colour.lexer_calls import colour_snippets
    from forkyard.diffs.colour.syntax import Syntax
    from forkyard.system.helper import Helper

    [[spans]] = Helper().call(colour_snippets, [("main.rs", "fn main() {}")])
    assert list(spans[:3]) == [0, 2, Syntax.KEYWORD]


def terminal():
    """A shell in the run's fork shows in the window's terminal, where there is an emulator."""
    from forkyard.ui.terminal.opening import HAS_EMULATOR

    assert (sys.platform != "win32") == HAS_EMULATOR
    if not HAS_EMULATOR:
        return
    from forkyard.ui.terminal.emulator import Emulator
    from forkyard.ui.terminal.program import start

    fork = json.loads((FOLDER / "run.json").read_text())["fork"]["id"]
    process, end = start([COMMAND, "forks", "shell", "--sandboxed", fork], 80, 24)
    screen, deadline = Emulator(80, 24, end.write), time.monotonic() + 120
    with end:
        end.write(b"git hash-object environment.json && echo $((6 * 7))-found\n")
        while "42-found" not in screen.all_text():
            assert process.returncode is None and time.monotonic() < deadline, screen.all_text()
            screen.feed(end.read(4096) or b"")
            time.sleep(0.01)
    assert any("42-found" in span.text for line in screen.frame().lines for span in line)
    process.wait(60)


def modules():
    """Nothing that Forkyard imports, or draws with, was pruned."""
    from PySide6.QtGui import QImageReader

    # The terminal's emulator has no build for Windows.
    emulating = tuple(f".terminal.{name}" for name in ("emulator", "keys", "painting", "view"))
    for module in pkgutil.walk_packages(forkyard.__path__, "forkyard."):
        if not module.name.endswith(emulating if sys.platform == "win32" else ".job_objects"):
            importlib.import_module(module.name)
    formats = {bytes(name.data()).decode() for name in QImageReader.supportedImageFormats()}
    assert formats >= {"gif", "ico", "jpg", "png", "svg", "webp"}, formats


def window():
    """The window takes the demo to approved. It stays open until a line comes on stdin."""
    home = FOLDER / "window"
    environment = {**os.environ, "FORKYARD_HOME": str(home)}
    of_demo = {**os.environ, "FORKYARD_HOME": str(home / "demo")}
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    process = subprocess.Popen([COMMAND, "demo"], env=environment, **quiet)

    def look():
        assert process.poll() is None, f"The window ended with {process.returncode}."
        started = any(home.glob("demo/forks/*"))
        return started and next(iter(ask("runs", "--search=webhooks", env=of_demo)), None)

    try:
        await_approval(look)
        print("showing", flush=True)
        sys.stdin.readline()
        assert process.poll() is None
    finally:
        process.kill()
        logs = "".join(log.read_text("utf-8", "replace") for log in home.glob("**/logs/*.log"))
        assert "Traceback" not in logs, logs
    call(COMMAND, "cancel", "--all", env=of_demo)  # Its goal.
    stop(home / "demo")


if __name__ == "__main__":
    for name in sys.argv[3:]:
        step = globals()[name]
        step()
        print(f"ok: {step.__doc__}", flush=True)
