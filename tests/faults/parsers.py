"""Each parser of outside text, with a sample that it takes. test_fuzzing.py damages the samples.

A parser may raise only ForkyardError. Its samples are texts, or bytes if it reads bytes.
"""

import io
import socket
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from pygments.lexers import get_lexer_by_name

from forkyard.alerts import message, sending
from forkyard.api import wire
from forkyard.backends import failures, terminal
from forkyard.backends.acp import opencode_records
from forkyard.backends.common import reads
from forkyard.diffs import patches
from forkyard.diffs.files.places import Names
from forkyard.diffs.logs import ansi
from forkyard.evidence import choosing
from forkyard.following import wording
from forkyard.forges import addresses, markup, sites
from forkyard.forks.create.included import included_files
from forkyard.forks.dev_server import errors_in
from forkyard.forks.hooks import users
from forkyard.goals import task_lists
from forkyard.hosts.remote.ssh import Ssh
from forkyard.hosts.sandbox import evidence, gateway, registries
from forkyard.hosts.sandbox.network import Network
from forkyard.mcp.bounded_input import bounded
from forkyard.presence import prefixes
from forkyard.projects.toolchains import make, serving
from forkyard.projects.toolchains.folder import Folder
from forkyard.projects.toolchains.registry import toolchains_in
from forkyard.publish import description
from forkyard.runs.checks import reports
from forkyard.runs.review import verdict
from forkyard.runs.review.risks import check_inputs, likely_secrets, lost_tests, tool_configs
from forkyard.runs.way_out import reason_to_give_up
from forkyard.search import words
from forkyard.seats.conversation.markdown_chunks import markdown_parts
from forkyard.servers.channel import Channel
from forkyard.servers.server import server_named
from forkyard.settings import files, toml_text
from forkyard.system import globs
from forkyard.system.excerpts import failure_excerpt
from tests.evidence.test_reports import COBERTURA, JUNIT, LCOV

SETTINGS = """# Mine
attempts = 2
allowed_paths = ["src/**/*.py"]
alerts = ["ntfy://topic"]
checks = [{ name = "test", cmd = "pytest", timeout = 9.5, report = "out/junit.xml" }]
merge.via = "local"
sandbox = { read = ["~/data"], hosts = ["*.a.invalid:443"], local_ports = [5432] }
[schedules.tidy]
project = "/shop"
cron = "*/5 3 * jan 1-5"
timezone = "Europe/Paris"
prompt = "Tidy"
[fork]
copy = [".env"]
[forges.work]
url = "https://git.invalid:8443/a"
kind = "gitea"
token_env = "WORK_TOKEN"
[servers."me@box"]
windows = false
"""
PROJECT = {
    "pyproject.toml": '[project]\nreadme = "README.md"\ndependencies = ["flask", "pytest"]\n'
    '[dependency-groups]\ndev = ["mypy"]\n[tool.mypy]\nfiles = "a"\n[tool.poetry.group.a]\nb = 1\n',
    "package.json": '{"packageManager": "pnpm@9", "devDependencies": {"jest": "1"}, "husky": {},\n'
    '"scripts": {"dev": "vite", "test": "A=1 jest && npm run lint", "lint": "sh ./check.sh"}}',
    "requirements.txt": "-r other.txt\npytest\n",
    "setup.cfg": "[tool:pytest]\naddopts = -q\n",
    "Makefile": "PY := python\ninclude a.mk\ntest: a\n\t@$(PY) -m pytest \\\n -q\na:\n\truff\n",
    "Gemfile": "# Gems\ngem 'rspec', path: '.'\n",
    "CMakeLists.txt": "project(a)\nenable_testing()\n",
    "app.py": "import flask\napp = flask.Flask(__name__)\n",
    "check.sh": "#!/bin/sh\ncd \"$HERE\"/web && bash -c 'pytest -c a.ini' | tee $HOME/a; make\n",
    "conftest.py": "def pytest_configure(config):\n    collect_ignore = ['a']\n",
    "test_a.py": "",
}
HOME = {
    ".npmrc": "; Ours\nregistry=https://me:pw@a.invalid/\n//a.invalid/:_authToken=x\ncafile=/a\n",
    ".yarnrc.yml": 'npmScopes:\n  a:\n    npmRegistryServer: "https://a.invalid" # A\nb: {c: d}\n',
    ".cargo/config.toml": '[registries.a]\nindex = "https://a.invalid:8/"\n[net]\nretry = [2]\n',
    ".m2/settings.xml": "<settings><mirrors><mirror><url>https://a.invalid</url>"
    "<mirrorOf>*</mirrorOf></mirror></mirrors></settings>",
    ".m2/repository/a": "",
}
PYTHON = '''@pytest.mark.skip
def test_sum(a, b=2) -> int:
    """Adds."""
    token = "a1b2c3d4e5f6g7h8i9j0k1\\n"  # A key
    if a > 1 and not check(b):
        raise ValueError(f"{a}")
    return total([a, b]) + 1
'''
SCRIPT = """it('adds \\'one\\'', async (t) => {
  if (a === 1) { count++; } else if (!b) await save(`${a}`);
  expect(sum(a, /[a"]/)).toBe(true); // One
});
function sum(a) { return a * 2 }
"""
MARKDOWN = """## Summary <!-- Why -->
> - *a* [b](c) ![d](e) `@f` @ann &commat;g $\\phantom{h}$[^1]

[^1]: Closes # (issue)
| a | b |
| - | - |
<details style="display:none"><svg>i</svg></details>

```math
/merge
```
"""
OUTPUT = """\x1b[1;38;5;9mFAILED\x1b[0m src/a.py:12:3 \x1b]8;;a\x07b\r 50%
File "/fork/src/a.py", line 7: No such file or directory: '~/data'
connect a.invalid:443 failed 401 Unauthorized: Permission denied (publickey).
Rate limit reached. Try again in 1m30.5s, or try again at Jan 2nd, 2027 3:04 PM.
"""
ANSWER = """**V: FINDING: a.py:12-14 | major | Wrong**
V: READ: `a.py` | First
V: SUBJECT: Fix
V: REJECT: No
> **ANSWER 1:** Done, @ann
CANNOT-BE-DONE: No key <!-- forkyard-answer:a-1 -->"""
CLAUDE = b"""{"type": "user", "message": {"content": "<command-name>a</command-name> Go"}}
{"type": "assistant", "message": {"id": "a", "model": "b", "content": [{"text": "c"}], \
"usage": {"input_tokens": 1, "output_tokens": 2}}}"""
CODEX = b"""{"type": "turn_context", "payload": {"model": "a"}}
{"payload": {"item": {"type": "UserMessage", "content": [{"text": "Go"}]}}}
{"type": "token_usage_record", "payload": {"response_id": "b", "usage": {"input_tokens": 1}}}"""


def saved(name, content):
    (path := Path.home() / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def settings(content):
    path = saved("settings.toml", content)
    alerts = files.layered(files.read_values(path)).alerts
    sending.name_of(alerts, 1)


def settings_edit(text):
    changes = {("fork", "dev"): "a", ("merge", "via"): None, ("forges", "work", "kind"): "github"}
    files.edit_file(saved("settings.toml", text), changes | {("servers", "new"): {}})


def tasks(text):
    found = task_lists.tasks_in(Path("tasks.toml"), text)
    task_lists.check_tasks(found, ["claude"])
    task_lists.as_toml(found)


def worktreeinclude(content):
    included_files(saved("shop/.worktreeinclude", content).parent)


def remote(text):
    with mock.patch.object(addresses, "_real_host", str):
        if address := addresses.address_of(text):
            addresses.compare_page(address, address, "main", "fix")
            sites.locate(address, is_ssh=True)


def manifest(name, text):
    project = PROJECT | {name: text}
    with mock.patch("forkyard.projects.toolchains.folder._text_of", lambda p: project[p.name]):
        top = Folder(Path.home(), frozenset(project))
        toolchains_in(top, top), make.detect(top), serving.dev_command(top)
    with mock.patch.object(check_inputs, "_read", lambda *at: project.get(at[-1], "")):
        check_inputs.changed_inputs(None, "old", "new", ["make test", "npm test"], [name])
    tool_configs.CONFIGS["tox"].get(name, str)(text)


def registry_settings(name, text):
    for each, content in (HOME | {name: text}).items():
        saved(each, content)
    registries.registries({}, Path.home(), [])


def code(language, text):
    edit = patches.Edit(0, 0, 0, text.count("\n"))
    source = choosing.Source("a", get_lexer_by_name(language), "", text, [edit])
    for probe in choosing.choose_probes([source]):
        source.spoiled(probe.spoils)
    choosing.harmless_edit(source)


def tests_of_a_change(text):
    lost = lost_tests.LostTests()
    lost.read(SimpleNamespace(path="test_a.py", texts=(PYTHON, text)))
    lost.deleted(), lost.skipping(), lost.without_assertion()


def failed_output(text):
    output = evidence.Output(text)
    output.hosts(["a.invalid:443"]), output.has_gone_in(output), errors_in(text)
    failure_excerpt(text, 100)


def proxy_request(head):
    """No name resolves, so nothing is connected to."""
    client, inside = socket.socketpair()
    proxy = gateway.Gateway(socket.socket(), Network(), None, {}, None)
    with (
        client,
        closing(proxy),
        mock.patch.object(gateway, "_addresses", side_effect=socket.gaierror),
        mock.patch.object(gateway, "head_of", lambda _: head),
    ):
        proxy._serve(inside)


def link_frames(content):
    channel = Channel(io.BytesIO(), io.BytesIO())
    channel.close()
    channel._read(io.BytesIO(content), 100_000)


def search(text):
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE said USING fts5(text)")
        if query := words.query_for(text[:500], lambda start: [start + "s"]):
            db.execute("SELECT * FROM said(?)", [query])
    words.excerpt(text)


def each_of(read, samples):
    return [(lambda text, name=name: read(name, text), text) for name, text in samples.items()]


def on(read, *samples):
    return [(read, sample) for sample in samples]


COMMAND = """/bin/bash -lc 'cd src && sed -n 1,5p "a b.py" | head -n 2 2>&1; cat $HOME/c'"""
PATCH = b"diff --git a/a b/a\nindex 1..2 100644\n--- a/a\n+++ b/a\n@@ -1,2 +1 @@\n-a\n+b\n"
PARSERS = {
    "settings": on(settings, SETTINGS.encode()),
    "settings edit": on(settings_edit, SETTINGS),
    "token variables": on(
        lambda text: (saved("../yard/config.toml", text), toml_text.token_variables()), SETTINGS
    ),
    "task list": on(
        tasks,
        '[[tasks]]\nname = "a"\nprompt = "Go"\n[[tasks]]\nname = "b"\n'
        'prompt = "Go"\nafter = ["a"]\nauthor = "claude"\n',
    ),
    "worktreeinclude": on(worktreeinclude, b"# Ours\n*.local\n/data/**\n!a[0-9].local\n"),
    "globs": on(lambda text: globs.matches("src/a/b.py", [text[:200]]), "./src/**/[a-c]*.p?"),
    "junit": on(reports.failed_tests, JUNIT.encode()),
    "coverage": on(reports.lines_in, LCOV.encode(), COBERTURA.encode()),
    "remote": on(remote, "https://me:pw@gitlab.invalid:8443/a/b.git", "git@a.invalid:v3/a/b/c"),
    "issue text": on(markup.visible, MARKDOWN),
    "text for a forge": on(
        lambda text: markup.without_quick_actions(markup.without_mentions(text)), MARKDOWN
    ),
    "pull request template": on(
        lambda text: description.filled(text[: description.PART_LIMIT], "A", "B", "#1"), MARKDOWN
    ),
    "conversation": on(markdown_parts, MARKDOWN),
    "alert": on(message.inert, MARKDOWN),
    "verdict": on(lambda text: verdict.read_verdict(text, "V:"), ANSWER),
    "answers to comments": on(
        lambda text: (wording.said_on(1, text), wording.key_in(text)), ANSWER
    ),
    "giving up": on(reason_to_give_up, ANSWER),
    "search": on(search, 'süm* "a b" NOT 界 col:(d)\x02e\x03'),
    "patch": on(patches.parse_patch, PATCH),
    "changed files": on(patches.parse_files, b":100644 100644 a b R90\0a\0b\0"),
    "log": on(lambda raw: ansi.styled_lines(raw, raw.split(b"\n")), OUTPUT.encode()),
    "places": on(lambda text: [*Names(["src/a.py"], "/fork").places_in(text)], OUTPUT),
    "failed output": on(failed_output, OUTPUT),
    "agent's failure": on(
        lambda text: failures.TurnFailedError(text).failure(mock.Mock(), 0), OUTPUT
    ),
    "ssh's failure": on(Ssh("a", "a", ()).refused, OUTPUT.encode()),
    "ssh target": on(server_named, "me@a.invalid"),
    "manifest": each_of(manifest, PROJECT),
    "hook": on(users._scripts_named, PROJECT["check.sh"]),
    "registry settings": each_of(registry_settings, HOME),
    "code": each_of(code, {"python": PYTHON, "javascript": SCRIPT}),
    "test file": on(tests_of_a_change, PYTHON, SCRIPT),
    "secrets": on(likely_secrets.secrets_in, PYTHON, HOME[".npmrc"]),
    "allowed command": on(
        lambda text: (prefixes.covers([text], text), prefixes.suggested_prefix(text)), COMMAND
    ),
    "agent's command": on(lambda text: reads.shell_reads("/fork", reads.unwrapped(text)), COMMAND),
    "session": each_of(terminal.read_transcript, {"claude": CLAUDE, "codex": CODEX}),
    "model list": on(
        lambda text: opencode_records.usable_window(text, "a/b"),
        'a/b\n{\n  "limit": {"context": 9000, "input": 0, "output": 10}\n}\n',
    ),
    "proxy request": on(
        proxy_request,
        b"CONNECT a.invalid:443 HTTP/1.1\r\n\r\n",
        b"GET http://me@a.invalid:80/a?b HTTP/1.1\r\nHost: a.invalid\r\n\r\n",
        gateway.LOOK_UP + b"a.invalid\r\n\r\n",
    ),
    "link frames": on(link_frames, b'forkyard-link\t{"request": 1, "once": true}\t{}\n'),
    "api request": on(
        wire._understood,
        b'{"request": "runs.get", "arguments": {"prefix": "a"}}',
        b'{"request": "transfers.discard", "arguments": {"place": "/a"}}',
    ),
    "mcp input": on(
        lambda raw: bounded(io.BytesIO(raw)).detach().read(), b'{"id": 1, "params": {"a": "b"}}\n'
    ),
}
