"""uv, Poetry, PDM, Pipenv and pip, with the linters and the test runner that a project uses."""

import json
import posixpath
import re
import sys
from typing import Any

from forkyard.projects.toolchains.folder import PLAIN_NAME, Folder, Toolchain, within

_VENV = r".venv\Scripts\python" if sys.platform == "win32" else ".venv/bin/python"
_PYTHON = "python" if sys.platform == "win32" else "python3"
# Each one's lock file, how it installs, and how it adds a tool without changing a manifest.
_MANAGERS = {
    "uv": ("uv.lock", "uv sync --all-extras", "uv pip install -q"),
    "poetry": ("poetry.lock", "poetry install --all-extras", "poetry run python -m pip install -q"),
    "pdm": (
        "pdm.lock",
        "pdm install --group :all",
        "pdm run python -m ensurepip && pdm run python -m pip install -q",
    ),
    "pipenv": ("Pipfile", "pipenv install --dev", "pipenv run python -m pip install -q"),
}
# Each one's check, its arguments, and its own config files.
_TOOLS = {
    "ruff": ("lint", "ruff check .", ("ruff.toml", ".ruff.toml")),
    "flake8": ("flake8", "flake8 --extend-exclude .venv", (".flake8",)),
    "mypy": ("types", "mypy .", ("mypy.ini", ".mypy.ini")),
    "pyright": ("pyright", "pyright", ("pyrightconfig.json",)),
    "pytest": ("test", "pytest -q", ("pytest.ini", "conftest.py", "tests/conftest.py")),
}
_FOR_TESTS = ("dev", "test", "tests", "testing")
_SCRIPTS = ("tests.py", "test.py")
_INPUTS = ("**/pyproject.toml", "**/setup.*", "*requirements*", ".python-version")
# Their editable install only points at the sources, unless _BUILDS finds a reason.
_PLAIN_BACKENDS = re.compile(r"setuptools|hatchling|flit_core|poetry|pdm|uv_build")
_BUILDS = re.compile(
    r"ext[-_]modules|cmdclass|setuptools[-_]rust|\.hooks\b|tool\.poetry\.build|force-include"
    r"|^[ \t]*(build|dynamic)\s*=|\bpath\s*=|\bfile:|editable\s*=\s*false",
    re.M,
)


def detect(folder: Folder) -> Toolchain | None:
    manifest, tests = folder.table("pyproject.toml"), _tests(folder)
    requirements = [name for name in folder.here("requirements*.txt") if PLAIN_NAME.fullmatch(name)]
    is_package = "project" in manifest or folder.has("setup.py")
    if not (manifest or requirements or is_package or tests or folder.has("Pipfile")):
        return None
    tools = _tools(folder, manifest, tests)
    python, setup, inputs = _PYTHON, None, _inputs(folder, requirements)
    if manager := _manager(folder):
        python, setup = f"{manager} run python", _managed_setup(folder, manager, tools)
        own = ["Pipfile*"] if manager == "pipenv" else [f"{manager}.lock", f"{manager}.toml"]
        inputs = inputs and [*inputs, *own]
    elif is_package or requirements or tools:
        python, setup = _VENV, _pip_setup(manifest, requirements, is_package, tools)
    checks = {_TOOLS[tool][0]: f"{python} -m {_TOOLS[tool][1]}" for tool in tools}
    if {"files", "packages", "modules"} & within(manifest, "tool", "mypy").keys():
        checks["types"] = checks["types"].removesuffix(" .")
    if "pytest" in tools:  # It does not collect files of these names by itself.
        checks["test"] += "".join(f" {name}" for name in tests if set(tests) <= set(_SCRIPTS))
    elif tests:
        checks["test"] = f"{python} {_unittest(folder, tests)}"
    return Toolchain("python", "python", checks, setup, inputs)


def interpreter(folder: Folder) -> str:
    """The command for the Python that the detected set-up gives."""
    if manager := _manager(folder):
        return f"{manager} run python"
    return _VENV if (found := detect(folder)) and found.setup else _PYTHON


def _manager(folder: Folder) -> str | None:
    locked = (name for name, (lock, _, _) in _MANAGERS.items() if folder.has(lock))
    tools = within(folder.table("pyproject.toml"), "tool")
    return next(locked, None) or next((name for name in _MANAGERS if name in tools), None)


def _tests(folder: Folder) -> list[str]:
    """The folder's own test files: at its top, in its test folders and in its packages."""

    def is_own(path: str) -> bool:
        first, slash, _ = path.partition("/")
        return not slash or first.startswith(("test", "src")) or folder.has(f"{first}/__init__.py")

    named = folder.anywhere("test_*.py", "*_test.py", "tests.py") + folder.here("test.py")
    return list(filter(is_own, named))


def _unittest(folder: Folder, tests: list[str]) -> str:
    if "DJANGO_SETTINGS_MODULE" in folder.text("manage.py"):
        return "manage.py test"
    if tests[0] in _SCRIPTS and len(tests) == 1 and "TestCase" not in folder.text(tests[0]):
        return tests[0]
    # Discovery enters packages only, so it starts in the last folder that is not one.
    start = posixpath.commonpath([posixpath.dirname(path) for path in tests])
    while start and folder.has(f"{start}/__init__.py"):
        start = posixpath.dirname(start)
    if (
        not start
        and folder.inside("tests").here("test*.py")
        and not folder.has("tests/__init__.py")
    ):
        start = "tests"
    options = f" -s {start}" if PLAIN_NAME.fullmatch(start) else ""
    if not all(posixpath.basename(path).startswith("test") for path in tests):
        options += ' -p "*test*.py"'
    return f"-m unittest discover{options}"


def _tools(folder: Folder, manifest: dict[str, Any], tests: list[str]) -> list[str]:
    shared = folder.text("setup.cfg", "tox.ini")
    tools = [
        tool
        for tool, (_, _, files) in _TOOLS.items()
        if tool in within(manifest, "tool")
        or re.search(rf"^\[(tool:)?{tool}\]", shared, re.M)
        or folder.has(*files)
    ]
    signs = folder.text("pyproject.toml", "Pipfile", *folder.here("requirements*.txt"), *tests[:50])
    # unittest finds no plain function.
    uses_pytest = tests and ("pytest" in tools or re.search(r"\bpytest\b|^def test_", signs, re.M))
    return [tool for tool in tools if tool != "pytest"] + (["pytest"] if uses_pytest else [])


def _managed_setup(folder: Folder, manager: str, tools: list[str]) -> str:
    manifest, (_, setup, add) = folder.table("pyproject.toml"), _MANAGERS[manager]
    own, project = within(manifest, "tool", manager), within(manifest, "project")
    installed = [table[key] for table in (own, project) for key in table if "dependencies" in key]
    installed += [group for group in within(own, "group").values() if "optional" not in str(group)]
    installed.append(folder.table("Pipfile"))
    if manager == "uv":
        setup = "uv sync" if "conflicts" in own else setup
        groups = _groups_with(manifest, tools)
        setup += "".join(f" --group {name}" for name in groups if name != "dev")
        installed += groups.values()
    missing = [tool for tool in tools if not _names(installed, tool)]
    return f"{setup} && {add} {' '.join(missing)}" if missing else setup


def _pip_setup(
    manifest: dict[str, Any], requirements: list[str], is_package: bool, tools: list[str]
) -> str:
    extras = within(manifest, "project", "optional-dependencies")
    wanted = ",".join(name for name in _FOR_TESTS if name in extras)
    groups = _groups_with(manifest, tools)
    installs = [f"-r {name}" for name in requirements] + [f"--group {name}" for name in groups]
    installs += [f'-e ".[{wanted}]"' if wanted else "-e ."] if is_package else []
    venv = "venv --upgrade-deps" if groups else "venv"  # --group came with pip 25.1.
    return f"{_PYTHON} -m {venv} .venv && {_VENV} -m pip install -q {' '.join(installs + tools)}"


def _groups_with(manifest: dict[str, Any], tools: list[str]) -> dict[str, Any]:
    """For each tool, the first dependency group that has it."""
    groups = within(manifest, "dependency-groups")
    usual_first = sorted(filter(PLAIN_NAME.fullmatch, groups), key=lambda n: n not in _FOR_TESTS)
    found = (next((n for n in usual_first if _names(groups[n], tool)), None) for tool in tools)
    return {name: groups[name] for name in found if name}


def _names(dependencies: object, tool: str) -> bool:
    return bool(re.search(rf'"{tool}(?![\w.-])', json.dumps(dependencies, default=str), re.I))


def _inputs(folder: Folder, requirements: list[str]) -> list[str] | None:
    if folder.anywhere("setup.py", "pdm_build.py", "hatch_build.py"):
        return None
    inputs = list(_INPUTS)
    for name in folder.anywhere("pyproject.toml"):
        manifest = folder.table(name)
        backend = within(manifest, "build-system").get("build-backend", "setuptools")
        if not _PLAIN_BACKENDS.match(str(backend)) or _BUILDS.search(folder.text(name)):
            return None
        # An install fails if a file that the manifest names is gone.
        named = re.findall(r"(?im)^[ \t]*(?:readme|license)[\w-]*\s*=(.*)", folder.text(name))
        for path in re.findall(r"""["']([^"']+)["']""", " ".join(named)):
            path = posixpath.join(posixpath.dirname(name), path)
            inputs += [path] if folder.has(path) else []
    if _BUILDS.search(folder.text("Pipfile", "setup.cfg")):
        return None
    pending = list(requirements)
    for name in pending:
        text = folder.text(name)
        if re.search(r"(?m)^[ \t]*(\.|-e\s*\.[./]*\w|-f|--find-links|[\w-]+/)|file:", text):
            return None  # It installs from files of the project.
        for other in re.findall(r"(?m)^[ \t]*(?:-[rc]|--requirement|--constraint)[ =]*(\S+)", text):
            other = posixpath.normpath(posixpath.join(posixpath.dirname(name), other))
            pending += [] if other in pending else [other]
    return inputs + pending[len(requirements) :]
