"""Command lines are only text, so most of these tests run on every system."""

import json
import os
import subprocess

import pytest

from forkyard.hosts.local import LocalHost
from forkyard.system.errors import ForkyardError
from forkyard.system.windows.commands import command_line, find_program
from tests.support.repos import write_files
from tests.system.children import WINDOWS, WINE, typed

# The parts of npm's shims that say what they start.
NODE_SHIM = r"""IF EXIST "%dp0%\node.exe" (SET "_prog=%dp0%\node.exe") ELSE (SET "_prog=node")
endLocal & goto #_undefined_# 2>NUL || title %COMSPEC% & "%_prog%"  "%dp0%\pkg\cli.js" %*
"""
EXE_SHIM = '@ECHO off\n"%dp0%\\pkg\\claude.exe"   %*\n'
AWKWARD = ["two words", "a&b|c", 'say "hi"', "", "ends in\\", '{"a": "<b>"}', "x^y"]
NOT_IN_WINE = pytest.mark.xfail(WINE, reason="Wine's cmd.exe expands %PATH% all the same")


def test_only_what_windows_can_run_is_found_and_never_in_the_current_folder(tmp_path, monkeypatch):
    write_files(tmp_path, {"git.bat": "", "npm/codex": "", "npm/codex.cmd": ""})
    monkeypatch.chdir(tmp_path)
    environment = {"PATH": os.pathsep.join((".", "", f'"{tmp_path / "npm"}"'))}
    assert find_program("codex", environment) == str(tmp_path / "npm" / "codex.cmd")
    assert find_program("git", environment) is None


@pytest.mark.parametrize(
    ("shim", "target"),
    [(NODE_SHIM, ["nodejs/node.exe", "pkg/cli.js"]), (EXE_SHIM, ["pkg/claude.exe"])],
)
def test_npms_shims_are_gone_around_so_any_argument_arrives(tmp_path, shim, target):
    write_files(tmp_path, {"agent.cmd": shim, "nodejs/node.exe": ""})
    arguments = [*AWKWARD, "%PATH%", "two\nlines"]
    line = command_line(
        [str(tmp_path / "agent.cmd"), *arguments], {"PATH": str(tmp_path / "nodejs")}
    )
    assert line == subprocess.list2cmdline([*(tmp_path / name for name in target), *arguments])


def test_another_batch_file_is_refused_an_argument_that_would_be_cut_short(tmp_path):
    write_files(tmp_path, {"agent.cmd": "@echo %*"})
    with pytest.raises(ForkyardError, match="cannot take an argument of several lines"):
        command_line([str(tmp_path / "agent.cmd"), "two\nlines"], {})


@pytest.mark.skipif(not WINDOWS, reason="needs cmd.exe")
@pytest.mark.parametrize("argument", [*AWKWARD, pytest.param("%PATH%", marks=NOT_IN_WINE)])
def test_arguments_pass_through_a_batch_file(tmp_path, argument):
    script = typed(tmp_path, "import json, sys; print(json.dumps(sys.argv[1:]))")
    write_files(tmp_path, {"A B/agent.cmd": f"@{script} %*\r\n"})
    done = LocalHost().run(
        [str(tmp_path / "A B" / "agent.cmd"), argument, "last"], cwd=str(tmp_path)
    )
    assert json.loads(done.stdout) == [argument, "last"]
