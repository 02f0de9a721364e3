"""Guesses a project's checks, set-up and .env files, for the user to accept."""

import json
import re
import sys
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from forkyard.projects.registry import Project
from forkyard.projects.settings import private_file, repository_file
from forkyard.settings.files import edit_file
from forkyard.settings.schema import Check
from forkyard.system.files import decode_text

_VENV = r".venv\Scripts\python" if sys.platform == "win32" else ".venv/bin/python"
_PYTHON = "python" if sys.platform == "win32" else "python3"
_NODE_TOOLS = (
    ("pnpm-lock.yaml", "pnpm", "pnpm install --frozen-lockfile"),
    ("yarn.lock", "yarn", "yarn install --frozen-lockfile"),
    ("package-lock.json", "npm", "npm ci"),
    ("package.json", "npm", "npm install"),
)


@dataclass
class Detected:
    checks: list[Check] = field(default_factory=list)
    setup: str | None = None
    copied: list[str] = field(default_factory=list)
    dev: str | None = None

    def _add(self, tool: str, setup: str | None, **commands: str) -> None:
        taken = {check.name for check in self.checks}
        for name, cmd in commands.items():
            self.checks.append(Check(name=f"{tool} {name}" if name in taken else name, cmd=cmd))
        self.setup = " && ".join(filter(None, (self.setup, setup))) or None


def is_configured(project: Project) -> bool:
    """False until the project has settings, or the user has answered what was detected."""
    return repository_file(project).exists() or private_file(project).exists()


def detect(project: Project) -> Detected:
    found = Detected(copied=_env_files(project))
    root = project.path
    _python(root, found)
    _node(root, found)
    if (root / "Cargo.toml").is_file():
        found._add("cargo", None, test="cargo test")
    if (root / "go.mod").is_file():
        found._add("go", None, vet="go vet ./...", test="go test ./...")
    if not found.checks:
        targets = re.findall(r"^(lint|check|test)\s*:(?!=)", _text(root / "Makefile"), re.MULTILINE)
        found._add("make", None, **{target: f"make {target}" for target in targets})
    return found


def accept_detected(
    project: Project,
    checks: Sequence[Check],
    setup: str | None = None,
    copied: Sequence[str] = (),
    dev: str | None = None,
) -> None:
    """Keep the choice outside the repository. With nothing chosen, it only stops the asking."""
    changes: dict[tuple[str, ...], object] = {
        ("checks",): [check.model_dump(exclude_defaults=True) for check in checks] or None,
        ("fork", "setup"): setup or None,
        ("fork", "copy"): list(copied) or None,
        ("fork", "dev"): dev or None,
    }
    edit_file(private_file(project), changes)


def _python(root: Path, found: Detected) -> None:
    manifest = _table(root / "pyproject.toml", tomllib.loads)
    requirements = sorted(path.name for path in root.glob("requirements*.txt"))
    is_package = "project" in manifest or (root / "setup.py").is_file()
    has_tests = any(next(root.glob(p), None) for p in ("test_*.py", "test*/**/test_*.py"))
    if not (manifest or requirements or is_package or has_tests):
        return
    python, setup = _PYTHON, None
    if (root / "uv.lock").is_file():
        python, setup = "uv run python", "uv sync --all-extras"
    elif is_package or requirements:
        extras = _within(manifest, "project", "optional-dependencies")
        wanted = ",".join(name for name in ("dev", "test", "tests") if name in extras)
        installs = [f"-r {name}" for name in requirements if re.fullmatch(r"[\w.-]+", name)]
        installs += [f'-e ".[{wanted}]"' if wanted else "-e ."] if is_package else []
        installs += ["pytest"] if has_tests else []
        python = _VENV
        setup = f"{_PYTHON} -m venv .venv && {_VENV} -m pip install -q {' '.join(installs)}"
    uses_pytest = setup or "pytest" in _within(manifest, "tool")
    uses_pytest = uses_pytest or any((root / f).is_file() for f in ("pytest.ini", "conftest.py"))
    runner = "pytest -q" if uses_pytest else "unittest discover"
    if not uses_pytest and (root / "tests").is_dir() and not (root / "tests/__init__.py").exists():
        runner += " -s tests"
    found._add("python", setup, **({"test": f"{python} -m {runner}"} if has_tests else {}))


def _node(root: Path, found: Detected) -> None:
    if not (root / "package.json").is_file():
        return
    scripts = _within(_table(root / "package.json", json.loads), "scripts")
    tool, setup = next((tool, setup) for lock, tool, setup in _NODE_TOOLS if (root / lock).exists())
    real = [name for name in ("lint", "typecheck", "test") if name in scripts]
    real = [name for name in real if "no test specified" not in str(scripts[name])]
    found._add(tool, setup, **{name: f"{tool} run {name}" for name in real})
    found.dev = f"{tool} run dev" if "dev" in scripts else None


def _env_files(project: Project) -> list[str]:
    ignored = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return [p for p in project.git().fields(*ignored) if re.search(r"(^|/)\.env(\.[^/]+)?$", p)]


def _text(path: Path) -> str:
    try:
        return decode_text(path.read_bytes()) if path.is_file() else ""
    except (OSError, UnicodeDecodeError):
        return ""


def _table(path: Path, parse: Callable[[str], Any]) -> dict[str, Any]:
    try:
        return _within(parse(_text(path)))
    except (ValueError, RecursionError):
        return {}


def _within(value: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
