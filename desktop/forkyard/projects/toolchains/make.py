"""A Makefile's usual targets, for a project with no other tests."""

import re

from forkyard.projects.toolchains.folder import Folder, Toolchain, is_installed

_SHELL_WORDS = {"cd", "set", "export", "for", "if", "while", "case", "source", "exit", "command"}


def detect(top: Folder) -> Toolchain:
    text = top.text("Makefile").replace("\r\n", "\n").replace("\\\n", " ") + "\n"
    values = dict(re.findall(r"(?m)^(\w+)\s*[:?]?=[ \t]*(.*)", text))
    checks = {}
    for name, recipe in re.findall(r"(?m)^(lint|check|test)\s*:(?!=).*\n((?:\t.*\n)*)", text):
        recipe = re.sub(r"\$[({](\w+)[)}]", lambda used: values.get(used[1], used[0]), recipe)
        # Nothing is set up for Make, so a program that a recipe starts must be there already.
        programs = set(re.findall(r"(?m)^\t[@+ ]*(\w[\w.+-]*)(?=\s)", recipe)) - _SHELL_WORDS
        if all(is_installed(program, top) for program in programs):
            checks[name] = f"make {name}"
    return Toolchain("make", "make", checks)
