"""Finding programs and writing command lines on Windows, where cmd.exe has its own rules."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from forkyard.system.errors import ForkyardError

_SHELL_FLAGS = ["/d", "/s", "/c"]
_BATCH = (".cmd", ".bat")
_RUNNABLE = (".com", ".exe", *_BATCH)
# The last line of a shim that npm, pnpm or yarn wrote: [node] "<shim's folder>\target" %*
_SHIM_CALL = re.compile(
    r'(?:(?P<node>"%_prog%"|\bnode)[ \t]+|^[ \t@]*)"%(?:dp0%|~dp0)\\(?P<target>[^"%]+)"[ \t]+%\*',
    re.MULTILINE,
)


def find_program(program: str, environment: Mapping[str, str]) -> str | None:
    """Unlike shutil.which, never the current folder's git.bat, nor npm's script for sh."""
    names = [program] if program.lower().endswith(_RUNNABLE) else [program + s for s in _RUNNABLE]
    path = [entry.strip('"') for entry in environment.get("PATH", "").split(os.pathsep)]
    for folder in [""] if os.path.dirname(program) else filter(os.path.isabs, path):
        for name in names:
            if os.path.isfile(candidate := os.path.join(folder, name)):
                return candidate
    return None


def shell_argv(command: str, environment: Mapping[str, str]) -> list[str]:
    # cmd.exe would drop every line but the first, and a check would pass without running.
    line = " && ".join(filter(None, map(str.strip, command.splitlines())))
    return [environment.get("COMSPEC", "cmd.exe"), *_SHELL_FLAGS, line]


def command_line(argv: Sequence[str], environment: Mapping[str, str]) -> str:
    """The line for CreateProcess that gives the program `argv[0]` exactly these arguments."""
    program, *arguments = argv
    if arguments[:-1] == _SHELL_FLAGS:
        # With /s, cmd.exe strips the outer quotes and runs the rest as the user typed it.
        return f'"{program}" {" ".join(_SHELL_FLAGS)} "{arguments[-1]}"'
    if not program.lower().endswith(_BATCH):
        return subprocess.list2cmdline(argv)
    if target := _shim_target(Path(program), environment):
        return subprocess.list2cmdline([*target, *arguments])
    if any("\n" in argument or "\r" in argument for argument in arguments):
        raise ForkyardError(
            f"{program} is a batch file, which cannot take an argument of several lines. "
            "In the settings, name the program that it starts instead."
        )
    line = " ".join(map(_quoted_for_batch, argv))
    return command_line(shell_argv(line, environment), environment)


def _shim_target(shim: Path, environment: Mapping[str, str]) -> list[str] | None:
    """What a package manager's shim starts. Going around cmd.exe keeps any argument whole."""
    text = shim.read_text(errors="replace")
    if "NODE_PATH" in text or not (call := _SHIM_CALL.search(text)):
        return None  # A shim that sets up its target has to run.
    target = shim.parent.joinpath(*call["target"].split("\\"))
    if not call["node"]:
        return [str(target)] if target.suffix == ".exe" else None
    node = find_program(str(shim.with_name("node.exe")), environment)
    node = node or find_program("node.exe", environment)
    return [node, str(target)] if node and "node.exe" in text else None


def _quoted_for_batch(argument: str) -> str:
    if re.fullmatch(r"[\w.:/\\@+-]+", argument):
        return argument  # Batch files compare %1 with bare words.
    # A doubled quote keeps cmd.exe inside the quotes, where & | < > ^ are plain text.
    escaped = re.sub(r'(\\*)("|$)', r"\1\1\2\2", argument)
    # %cd:~,% expands to nothing, which stops %NAME% from being read as a variable.
    return '"' + escaped.replace("%", "%%cd:~,%") + '"'
