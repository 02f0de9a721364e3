"""Where each tool that a check may run keeps its configuration.

A file that also lists dependencies counts only for the part that is the tool's.
"""

import ast
import configparser
import json
import re
import tomllib
from collections.abc import Callable
from functools import partial
from typing import Any

Part = Callable[[str], object]  # From a file's text to what the tool reads of it.


def whole(text: str) -> object:
    return text


def keys(parse: Callable[[str], Any], *dotted: str) -> Part:
    def part(text: str) -> object:
        try:
            parsed = parse(text) if text else {}
        except (ValueError, configparser.Error, RecursionError):
            return text
        return [_at(parsed, key.split(".")) for key in dotted]

    return part


def _at(value: Any, path: list[str]) -> object:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def _lines(pattern: str) -> Part:
    return lambda text: re.findall(f"(?m)^.*(?:{pattern}).*$", text)


def _pytest_hooks(text: str) -> object:
    """Fixtures and helpers are part of the tests. Hooks decide what runs, and what passes."""
    try:
        statements = [ast.unparse(node) for node in ast.parse(text).body]
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # The last: nested too deep.
        return text
    decides = r"def pytest_|\bcollect_ignore|^pytest_plugins|\b(?:sys\.|os\._|pytest\.)exit\("
    return [statement for statement in statements if re.search(decides, statement)]


_toml, _json, _cfg = partial(keys, tomllib.loads), partial(keys, json.loads), partial(keys, _ini)
_GRADLE = {"build.gradle*": _lines(r"ignoreFailures|enabled\s*=?\s*false|excludeTest|onlyIf")}
_MAVEN = {"pom.xml": _lines(r"skipTests|test\.skip|testFailureIgnore|<skip>|<exclude>")}
_PYTEST = {
    "pytest.ini": whole,
    ".pytest.ini": whole,
    "pytest.toml": whole,
    ".pytest.toml": whole,
    ".coveragerc": whole,
    "conftest.py": _pytest_hooks,
    "pyproject.toml": _toml("tool.pytest", "tool.coverage"),
    "setup.cfg": _cfg("tool:pytest"),
    "tox.ini": _cfg("pytest"),
}
_TYPESCRIPT: dict[str, Part] = {"tsconfig*.json": whole}

# By the name of a tool's program, then by a pattern for a file's name.
CONFIGS: dict[str, dict[str, Part]] = {
    "pytest": _PYTEST,
    "py.test": _PYTEST,
    "tox": _PYTEST | {"tox.*": whole, "pyproject.toml": _toml("tool.tox", "tool.pytest")},
    "nox": _PYTEST | {"noxfile.py": whole},
    "hatch": _PYTEST | {"pyproject.toml": _toml("tool.hatch.envs", "tool.pytest")},
    "coverage": {".coveragerc": whole, "pyproject.toml": _toml("tool.coverage")},
    "ruff": {"ruff.toml": whole, ".ruff.toml": whole, "pyproject.toml": _toml("tool.ruff")},
    "mypy": {
        "mypy.ini": whole,
        ".mypy.ini": whole,
        "pyproject.toml": _toml("tool.mypy"),
        "setup.cfg": _cfg("mypy"),
    },
    "pyright": {"pyrightconfig.json": whole, "pyproject.toml": _toml("tool.pyright")},
    "black": {"pyproject.toml": _toml("tool.black")},
    "flake8": {".flake8": whole, "setup.cfg": _cfg("flake8"), "tox.ini": _cfg("flake8")},
    "pylint": {"*pylintrc": whole, "pyproject.toml": _toml("tool.pylint")},
    "pre-commit": {".pre-commit-config.yaml": whole},
    "jest": {"jest.config.*": whole, "jest.setup.*": whole, "package.json": _json("jest")},
    "vitest": {
        "vitest.*.*": whole,
        "vite.config.*": _lines(r"\b(?:test|include|exclude|passWithNoTests)\s*:"),
    },
    "mocha": {".mocharc*": whole, "package.json": _json("mocha")},
    "ava": {"ava.config.*": whole, "package.json": _json("ava")},
    "playwright": {"playwright.config.*": whole},
    "cypress": {"cypress.config.*": whole},
    "karma": {"karma.conf.*": whole},
    "eslint": {"eslint.config.*": whole, ".eslint*": whole, "package.json": _json("eslintConfig")},
    "biome": {"biome.json*": whole},
    "prettier": {".prettier*": whole, "prettier.config.*": whole},
    "tsc": _TYPESCRIPT,
    "vue-tsc": _TYPESCRIPT,
    "turbo": {"turbo.json": whole},
    "bun": {"bunfig.toml": _toml("test")},
    "deno": {"deno.json": _json("tasks", "test", "lint", "exclude")},
    "cargo": {
        "Cargo.toml": _toml(
            *("test", "lints", "workspace.lints", "workspace.exclude"),
            *("package.autotests", "lib.test", "lib.doctest", "lib.harness"),
        ),
        "*clippy.toml": whole,
        "nextest.toml": whole,
    },
    "golangci-lint": {".golangci.*": whole},
    "rspec": {".rspec": whole, "spec_helper.rb": whole},
    "rubocop": {".rubocop*.yml": whole},
    "rake": {"Rakefile": whole},
    "phpunit": {"phpunit.xml*": whole},
    "composer": {"composer.json": _json("scripts"), "phpunit.xml*": whole},
    "task": {"Taskfile.y*ml": whole},
    "gradle": _GRADLE,
    "gradlew": _GRADLE,
    "mvn": _MAVEN,
    "mvnw": _MAVEN,
}
