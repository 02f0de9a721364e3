"""The package manager and the tools that a folder declares. No other is ever proposed."""

import json
import re
import sys
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forkyard.system.files import decode_text

_VENV = r".venv\Scripts\python" if sys.platform == "win32" else ".venv/bin/python"
_PYTHON = "python" if sys.platform == "win32" else "python3"
# Each one's lock file, and how it installs.
_PYTHON_MANAGERS = {
    "uv": ("uv.lock", "uv sync --all-extras"),
    "poetry": ("poetry.lock", "poetry install --all-extras"),
    "pdm": ("pdm.lock", "pdm install --group :all"),
    "pipenv": ("Pipfile", "pipenv install --dev"),
}
# Each one's check, its arguments, and its own config files.
_PYTHON_TOOLS = {
    "ruff": ("lint", "ruff check .", ("ruff.toml", ".ruff.toml")),
    "flake8": ("flake8", "flake8 --extend-exclude .venv", (".flake8",)),
    "mypy": ("types", "mypy .", ("mypy.ini", ".mypy.ini")),
    "pyright": ("pyright", "pyright", ("pyrightconfig.json",)),
    "pytest": ("test", "pytest -q", ("pytest.ini", "conftest.py", "tests/conftest.py")),
}
_NODE_MANAGERS = (
    ("pnpm", "pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
    ("yarn", "yarn.lock", "yarn install --frozen-lockfile"),
    ("bun", "bun.lock", "bun install --frozen-lockfile"),
    ("bun", "bun.lockb", "bun install --frozen-lockfile"),
    ("npm", "package-lock.json", "npm ci"),
    ("npm", "npm-shrinkwrap.json", "npm ci"),
)


@dataclass(frozen=True)
class Toolchain:
    language: str
    name: str
    setup: str | None
    checks: dict[str, str]
    dev: str | None = None


def toolchains_in(folder: Path, top: Path) -> list[Toolchain]:
    found = [_python(folder), _node(folder, top)]
    if (folder / "Cargo.toml").is_file():
        found.append(Toolchain("rust", "cargo", None, {"test": "cargo test"}))
    if (folder / "go.mod").is_file():
        found.append(Toolchain("go", "go", None, {"vet": "go vet ./...", "test": "go test ./..."}))
    return [toolchain for toolchain in found if toolchain]


def _python(folder: Path) -> Toolchain | None:
    manifest = table_of(folder / "pyproject.toml", tomllib.loads)
    requirements = sorted(p.name for p in folder.glob("requirements*.txt") if " " not in p.name)
    is_package = "project" in manifest or (folder / "setup.py").is_file()
    tests = [
        file for pattern in ("test_*.py", "test*/**/test_*.py") for file in folder.glob(pattern)
    ]
    if not (manifest or requirements or is_package or tests or (folder / "Pipfile").is_file()):
        return None
    tools = _python_tools(folder, manifest, tests)
    python, setup = _PYTHON, None
    locked = (name for name, (lock, _) in _PYTHON_MANAGERS.items() if (folder / lock).is_file())
    configured = (name for name in _PYTHON_MANAGERS if name in within(manifest, "tool"))
    if manager := next(locked, None) or next(configured, None):
        python, setup = f"{manager} run python", _PYTHON_MANAGERS[manager][1]
    elif is_package or requirements:
        extras = within(manifest, "project", "optional-dependencies")
        wanted = ",".join(name for name in ("dev", "test", "tests") if name in extras)
        installs = [f"-r {name}" for name in requirements if re.fullmatch(r"[\w.-]+", name)]
        installs += [f'-e ".[{wanted}]"' if wanted else "-e ."] if is_package else []
        packages = " ".join([*installs, *tools])
        python, setup = _VENV, f"{_PYTHON} -m venv .venv && {_VENV} -m pip install -q {packages}"
    checks = {_PYTHON_TOOLS[tool][0]: f"{python} -m {_PYTHON_TOOLS[tool][1]}" for tool in tools}
    if {"files", "packages", "modules"} & within(manifest, "tool", "mypy").keys():
        checks["types"] = checks["types"].removesuffix(" .")
    if tests and "pytest" not in tools:
        is_bare = (folder / "tests").is_dir() and not (folder / "tests/__init__.py").exists()
        checks["test"] = f"{python} -m unittest discover{' -s tests' if is_bare else ''}"
    return Toolchain("python", "python", setup, checks)


def _python_tools(folder: Path, manifest: dict[str, Any], tests: list[Path]) -> list[str]:
    shared = text_of(folder / "setup.cfg") + text_of(folder / "tox.ini")
    tools = [
        tool
        for tool, (_, _, files) in _PYTHON_TOOLS.items()
        if tool in within(manifest, "tool")
        or re.search(rf"^\[(tool:)?{tool}\]", shared, re.M)
        or any((folder / name).is_file() for name in files)
    ]
    lists = [folder / "pyproject.toml", folder / "Pipfile", *folder.glob("requirements*.txt")]
    # unittest finds no plain function.
    signs = (re.search(r"\bpytest\b|^def test_", text_of(f), re.M) for f in (*lists, *tests[:50]))
    uses_pytest = bool(tests) and ("pytest" in tools or any(signs))
    return [tool for tool in tools if tool != "pytest"] + (["pytest"] if uses_pytest else [])


def _node(folder: Path, top: Path) -> Toolchain | None:
    if not (folder / "package.json").is_file():
        return None
    has_lock = any((folder / lock).exists() for _, lock, _ in _NODE_MANAGERS)
    home = folder if has_lock or not (top / "package.json").is_file() else top  # Of a workspace.
    declared = str(table_of(home / "package.json", json.loads).get("packageManager", ""))
    tool = declared.partition("@")[0] if re.match(r"(npm|pnpm|yarn|bun)@", declared) else None
    locked = (m for m in _NODE_MANAGERS if (home / m[1]).exists() and tool in (None, m[0]))
    tool, _, setup = next(locked, (tool or "npm", "", f"{tool or 'npm'} install"))
    if tool == "yarn" and (home / ".yarnrc.yml").exists():
        setup = setup.replace("--frozen-lockfile", "--immutable")
    scripts = within(table_of(folder / "package.json", json.loads), "scripts")
    real: list[str] = [name for name in ("lint", "typecheck", "test") if name in scripts]
    checks = {n: f"{tool} run {n}" for n in real if "no test specified" not in str(scripts[n])}
    dev = f"{tool} run dev" if "dev" in scripts else None
    return Toolchain("node", tool, setup if home == folder else None, checks, dev)


def text_of(path: Path) -> str:
    try:
        return decode_text(path.read_bytes()) if path.is_file() else ""
    except (OSError, UnicodeDecodeError):
        return ""


def table_of(path: Path, parse: Callable[[str], Any]) -> dict[str, Any]:
    try:
        return within(parse(text_of(path)))
    except (ValueError, RecursionError):
        return {}


def within(value: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
