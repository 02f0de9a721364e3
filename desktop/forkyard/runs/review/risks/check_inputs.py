"""The scripts and configuration that the checks' commands use, as far as reading them shows.

A command is followed through shell scripts, make and just recipes, and package.json scripts.
"""

import json
import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import dropwhile, groupby, pairwise

from forkyard.hosts.git import Git
from forkyard.runs.review.risks.lost_tests import is_lone_suite, is_test_file
from forkyard.runs.review.risks.tool_configs import CONFIGS, Part, whole

_SHELLS = {"sh", "bash", "zsh", "dash", "source", ".", "pwsh", "powershell", "cmd", "call"}
_INTERPRETER = re.compile(r"python[\d.]*|py|node|tsx|ts-node|bun|deno|ruby|perl|php|lua|Rscript")
# Words that may stand before the program that a command really runs.
_PREFIX = re.compile(
    r"\w+=.*|-.*|\d+[smh]?|if|then|else|elif|do|while|!|\{|env|exec|time|timeout|nice|xvfb-run"
    r"|uv|uvx|poetry|pdm|pipenv|bundle|npx|run"
)
_PACKAGE_MANAGERS = {"npm", "pnpm", "yarn", "bun"}
_RECIPE_FILES = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile", "Justfile")}
_FOLDER_OPTIONS = {"-C", "--prefix", "--dir", "--cwd", "--directory"}
_CONFIG_OPTIONS = {"-c", "--config", "--config-file", "--rcfile", "--project", "-p"}
_MANIFESTS = {"pyproject.toml", "setup.cfg", "package.json", "Cargo.toml"}
_RULE = re.compile(
    r"^(?!\s)([^:=#\n]+):(?!=)([^\n;]*);?(.*(?:\n[ \t].*|\n(?=\n[ \t]))*)", re.MULTILINE
)


def changed_inputs(
    git: Git, base: str, tree: str, commands: Sequence[str], changed: Sequence[str]
) -> list[str]:
    if not (commands and changed):
        return []
    inputs = _Inputs(git, base)
    for command in commands:
        inputs.follow(command, ".")
    return [
        path
        for path in changed
        if path in inputs.scripts
        or any(part(inputs.read(path)) != part(_read(git, tree, path)) for part in inputs.of(path))
    ]


class _Inputs:
    def __init__(self, git: Git, base: str) -> None:
        self._git, self._base = git, base
        self._texts: dict[str, str] = {}
        self._followed: set[tuple[str, str]] = set()
        self._parts: list[tuple[str, Part]] = []  # By path.
        self._tools: set[tuple[str, str]] = set()  # With the folder that each runs in.
        self.scripts: set[str] = set()

    def read(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = _read(self._git, self._base, path)
        return self._texts[path]

    def of(self, path: str) -> Iterator[Part]:
        """The parts of this file that a check reads."""
        yield from (part for used, part in self._parts if used == path)
        home, name = posixpath.split(path)
        for tool, folder in self._tools:
            # Tools look for their configuration above the folder that they run in, and below.
            if folder == "." or not home or posixpath.commonpath([home, folder]) in (home, folder):
                yield from (part for glob, part in CONFIGS[tool].items() if fnmatchcase(name, glob))

    def follow(self, script: str, folder: str) -> None:
        if (script, folder) in self._followed or len(self._followed) > 200:
            return
        self._followed.add((script, folder))
        for words in _commands(script):
            if words[0] == "cd":
                folder = _join(folder, words[-1]) if "$" not in words[-1] else "."
            else:
                self._command(words, folder)

    def _command(self, words: list[str], folder: str) -> None:
        words = [part for w in words for part in (w.split("=", 1) if w[:2] == "--" else [w])]
        for option, value in pairwise(words):
            if option in _FOLDER_OPTIONS:
                folder = _join(folder, value)
                words = [word for word in words if word not in (option, value)]
            elif option in _CONFIG_OPTIONS and posixpath.basename(value) not in _MANIFESTS:
                self._parts.append((_join(folder, value), whole))
        names = [posixpath.basename(word).removesuffix(".exe") for word in words]
        self._tools.update((name, folder) for name in names if name in CONFIGS)
        if not (words := list(dropwhile(_PREFIX.fullmatch, words))):
            return
        program, arguments = names[-len(words)], words[1:]
        operands = [word for word in arguments if not word.startswith("-") and word != "run"]
        if program in _SHELLS and any(re.fullmatch(r"-[a-z]*c|/c", word) for word in arguments):
            self.follow(arguments[-1], folder)
        elif program in _SHELLS or (_INTERPRETER.fullmatch(program) and "-m" not in arguments):
            self._script(operands[0] if operands else "", folder, is_shell=program in _SHELLS)
        elif _INTERPRETER.fullmatch(program) and operands:
            self._script(f"{operands[0].replace('.', '/')}.py", folder, is_shell=False)
        elif "/" in words[0] or "." in program:
            self._script(words[0], folder, is_shell=False)
        if program in _PACKAGE_MANAGERS:
            self._package_scripts(operands, folder)
        if program in _RECIPE_FILES:
            named = [value for option, value in pairwise(words) if option in ("-f", "--file")]
            for name in named or _RECIPE_FILES[program]:
                self._recipes(_join(folder, name), set(operands) - set(named), folder)

    def _script(self, word: str, folder: str, *, is_shell: bool) -> None:
        # What stands for the script's own folder cannot be known here, so try the usual ones.
        beside = {posixpath.dirname(path) for path in self.scripts}
        homes = {folder, *beside} if "$" in word else {folder}
        for path in {_join(home, re.sub(r"^.*\$[^/$]*/", "", word)) for home in homes}:
            if word and not is_test_file(path) and path not in self.scripts:
                text = self.read(path)
                if is_shell or path.endswith(".sh") or re.match(r"#!.*sh\b", text):
                    self.scripts.add(path)
                    self.follow(text, folder)
                elif not is_lone_suite(path, text):
                    self.scripts.add(path)

    def _package_scripts(self, operands: list[str], folder: str) -> None:
        path = _join(folder, "package.json")
        named = ["test" if name == "t" else name for name in operands]
        names = [f"{when}{name}" for name in named for when in ("pre", "", "post")]
        self._parts.append((path, lambda text: _scripts_named(text, names)))
        for script in _scripts_named(self.read(path), names).values():
            self.follow(re.sub(r"\b(?:npm-run-all|run-[sp])\b", "npm", script), folder)

    def _recipes(self, path: str, targets: set[str], folder: str) -> None:
        self.scripts.add(path)
        text = self.read(path).replace("\\\n", " ").replace("$(MAKE)", "make")
        for name, value in re.findall(r"(?m)^(\w+)[ \t]*[:?]?=[ \t]*(.{0,200})$", text):
            text = text.replace(f"$({name})", value) if "$" not in value else text
        included = re.findall(r"(?m)^-?include[ \t]+(\S+)", text)
        self.scripts.update(_join(folder, name) for name in included)
        rules = [rule for rule in _RULE.findall(text) if not rule[0].startswith(".")]
        wanted = [name for name in targets if "=" not in name and not name.isdigit()]
        wanted = wanted or [name for rule in rules[:1] for name in rule[0].split()]
        waiting = defaultdict(list)
        for names, *rule in rules:
            for name in set(names.split()):
                waiting[name].append(rule)
        for target in wanted:  # The list grows by what each target needs.
            for needs, recipe in waiting.pop(target, ()):
                wanted += [need for need in needs.split() if need in waiting]
                for line in recipe.splitlines():
                    self.follow(line.strip().lstrip("@-+"), folder)


def _commands(script: str) -> Iterator[list[str]]:
    """The words of each simple command."""
    for line in script.replace("\\\n", " ").splitlines():
        # Windows writes paths with backslashes.
        lexer = shlex.shlex(re.sub(r"\\(?=\w)", "/", line), posix=True, punctuation_chars=";&|()")
        lexer.whitespace_split = True
        with suppress(ValueError):  # A quote that goes on in the next line.
            for is_operator, words in groupby(lexer, lambda word: not word.strip(";&|()")):
                if not is_operator:
                    yield list(words)


def _scripts_named(package: str, names: Sequence[str]) -> dict[str, str]:
    try:
        scripts = json.loads(package)["scripts"]
        return {
            key: str(scripts[key]) for key in scripts for name in names if fnmatchcase(key, name)
        }
    except (ValueError, KeyError, TypeError, RecursionError):
        return {}


def _join(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path.lstrip("/")))


def _read(git: Git, tree: str, path: str) -> str:
    done = git.attempt("cat-file", "blob", f"{tree}:{path}".replace("\0", ""))
    return done.stdout.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
