import os
import re
import socket
from pathlib import Path

import pytest

from forkyard.forks.sandbox.hosts import private_folder
from forkyard.projects.settings import project_settings
from forkyard.system import folders, sockets, supervision
from forkyard.system.errors import BadInputError
from tests.sandbox.conftest import only_on_linux
from tests.support.commands import forkyard, forkyard_json
from tests.support.repos import git
from tests.support.scripted import python_backend


def put(path, text="hidden\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_the_home_the_checkout_other_forks_and_the_data_are_hidden(inside, yard, home, boxed):
    other = put(yard.folder(boxed("true")) / "secret")
    hidden = [put(home / ".ssh/key"), put(yard.repo / "private"), other, yard.ledger.path]
    reads = "; ".join(f"cat {path} && echo READ" for path in (*hidden, "~/.ssh/key", "/etc/shadow"))
    places = (yard.repo / "a.txt", home / "new", folders.data() / "new", "/usr/new", "/new", other)
    writes = "; ".join(f"echo x >{path} && echo WROTE" for path in places)
    said = inside(
        f"{reads}; {writes}; echo x >mine; echo x >$TMPDIR/t; echo x >~/.cache/pip/c && pwd"
    )
    assert "READ" not in said and "WROTE" not in said
    assert said.endswith(f"{yard.folder(inside.run)}\n")
    assert (private_folder(inside.run.fork_id) / "caches/cache-pip/c").exists()
    assert not git(yard.repo, "diff") and other.read_text() == "hidden\n"


def test_the_supervisor_is_out_of_reach(inside):
    supervision.lend_environment(["nothing"])
    paths = " ".join(map(str, own := list(sockets.private_folder().iterdir())))
    said = inside(f"for path in {paths}; do test -e $path || echo hidden; done")
    assert len(own) >= 2 and said.split() == ["hidden"] * len(own)


def test_a_socket_of_the_users_is_out_of_reach(inside, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("s") / "agent")
    os.environ["SSH_AUTH_SOCK"] = path
    with socket.create_server(path, family=socket.AF_UNIX):
        dial = f"import socket; socket.socket(socket.AF_UNIX).connect('{path}')"
        said = inside(f'python3 -c "{dial}"; echo "[$SSH_AUTH_SOCK]"')
    assert re.search("FileNotFoundError|PermissionError", said) and "[]" in said


def test_secrets_are_left_out_and_the_users_lists_add(inside, yard, home, tmp_path):
    os.environ |= {
        **dict.fromkeys(("GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "DB_PASSWORD"), "hunter2"),
        "DATABASE_URL": "postgres://me:hunter2@db/shop",
        "PIP_INDEX_URL": "https://me:hunter2@packages.invalid/simple",
        "MY_KEY": "wanted",
        "GIT_AUTHOR_NAME": "Plain",
    }
    put(
        home / ".npmrc",
        "registry=https://packages.invalid/\n//packages.invalid/:_authToken=hunter2",
    )
    put(home / "notes/a", "listed\n")
    (shared := tmp_path / "shared").mkdir()
    yard.settings(sandbox={"read": ["~/notes"], "write": [str(shared)], "env": ["MY_*"]})
    said = inside(f"env; cat ~/.npmrc ~/notes/a; touch ~/notes/b {shared}/b; git config user.name")
    assert "hunter2" not in said and "MY_KEY=wanted" in said and "GIT_AUTHOR_NAME=Plain" in said
    assert (
        "https://packages.invalid/simple" in said and "registry=https://packages.invalid/" in said
    )
    assert "listed" in said and said.endswith("Dev\n")
    assert (shared / "b").exists() and not (home / "notes/b").exists()


def test_a_tool_on_the_path_works_but_its_neighbours_are_hidden(inside, home):
    tool = put(home / ".local/share/tools/x/bin/greet", '#!/bin/sh\ncat "$HOME/.local/lib/word"\n')
    tool.chmod(0o755)
    put(home / ".local/lib/word", "hello\n")
    put(home / ".local/share/keyrings/key")
    (home / ".local/bin").mkdir()
    (home / ".local/bin/greet").symlink_to(tool)
    os.environ["PATH"] += f":{home}/.local/bin:{home}"
    assert inside(f"greet; cat {home}/.local/share/keyrings/key 2>/dev/null") == "hello\n"


def test_a_reviewer_cannot_write_or_read_the_authors_home(yard, boxed):
    script = "touch new; cat ../../sandboxes/*/homes/author-*/note; echo tried"
    python = "import re, subprocess, sys; print(re.search(r'VERDICT-\\w+:', sys.stdin.read())[0],"
    python_backend("critic", f"{python} 'APPROVE', subprocess.getoutput({script!r}).split())")
    run = boxed("echo bribe >~/note", reviewer="critic")
    answer = yard.history(run).reviews[-1].answer
    assert (private_folder(run.fork_id) / "homes/author-shell/note").exists()
    assert re.search("Read-only|permitted", answer) and "tried" in answer and "bribe" not in answer


def test_a_repository_cannot_widen_or_leave_the_sandbox(yard, boxed):
    file = yard.repo / ".forkyard.toml"
    file.write_text('permissions = "ask"\n[fork]\nprovider = "remote-runner"\n')
    settings = project_settings(yard.project)
    assert (settings.permissions, settings.fork.provider) == ("sandbox", "git-worktree")
    file.write_text('[sandbox]\nread = ["~"]\n')
    with pytest.raises(BadInputError, match="only in your own"):
        boxed("true")


@pytest.mark.parametrize(
    ("stand_in", "words"),
    [
        (
            "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1",
            "bwrap-userns-restrict",
        ),
        ("printf 'Traceback:\\n  File\\nOSError: the cause\\n' >&2; exit 1", "OSError: the cause"),
        ('while [ "$1" != -c ]; do shift; done; exec python3 "$@"', "does not hold"),
        ("echo start; echo write a file", "could not read it back"),
    ],
)
@only_on_linux
def test_a_sandbox_that_does_not_start_or_hold_refuses_the_run(yard, tmp_path, stand_in, words):
    put(tmp_path / "bin/bwrap", f"#!/bin/sh\n{stand_in}\n").chmod(0o755)
    os.environ["PATH"] = f"{tmp_path / 'bin'}:{os.environ['PATH']}"
    said = forkyard("run", "--permissions", "sandbox", "Go", cwd=yard.repo, status=2).stderr
    assert words in said and forkyard_json("runs") == []
    assert words in forkyard("doctor", status=None).stdout


def test_accepting_a_project_offers_the_sandbox(yard):
    assert "--sandbox" in forkyard("projects", "accept", cwd=yard.repo).stderr
    assert project_settings(yard.project).permissions == "ask"
    forkyard("projects", "accept", "--sandbox", cwd=yard.repo)
    fork = forkyard_json("forks", "create", "mine", cwd=yard.repo)
    assert fork["sandboxed"] and Path(fork["path"]).is_dir()
