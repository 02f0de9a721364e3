import json

import pytest

from forkyard.api.client import Client
from forkyard.cli.projects import ready_project
from forkyard.projects.detection import NO_CHECKS, accept_detected, detect, is_configured
from forkyard.projects.settings import project_settings
from forkyard.system.globs import matches
from tests.support.repos import commit_files, git, write_files

PIP = "python3 -m venv .venv && .venv/bin/python -m pip install -q"
PYTEST = {"test_a.py": "def test_a(): pass"}
CASE = "import unittest\nclass A(unittest.TestCase): pass"
CMAKE = "cmake -S . -B build && cmake --build build --config Debug"


def package(tools=(), workspaces=None, **scripts):
    manifest = {"scripts": scripts, "devDependencies": dict.fromkeys(tools, "1")}
    return json.dumps(manifest | ({"workspaces": workspaces} if workspaces else {}))


NODE = package(["vitest", "eslint"], test="vitest", lint="eslint .")
PROJECTS = {
    "nothing": ({}, [], None),
    "npm": ({"package.json": NODE}, ["npm run lint", "npm run test"], "npm install"),
    "pnpm": (
        {"package.json": "\ufeff" + NODE, "pnpm-lock.yaml": ""},
        ["pnpm run lint", "pnpm run test"],
        "pnpm install --frozen-lockfile",
    ),
    "broken": ({"package.json": "[", "yarn.lock": ""}, [], "yarn install --frozen-lockfile"),
    "declared manager": (
        {"package.json": '{"packageManager": "pnpm@9"}', "yarn.lock": ""},
        [],
        "pnpm install",
    ),
    "ignored lock file": (
        {"package.json": "{}", "package-lock.json": "", ".gitignore": "*-lock.json"},
        [],
        "npm install",
    ),
    "check with no lint": (
        {"package.json": package(["eslint"], check="eslint .", test="node --test")},
        ["npm run check", "npm run test"],
        "npm install",
    ),
    "check beside lint": (
        {"package.json": package(["eslint"], check="npm run lint", lint="eslint .")},
        ["npm run lint"],
        "npm install",
    ),
    "linter that npm does not install": (
        {"package.json": package(lint="npm run style", style="CI=1 xo", test="node --test")},
        ["npm run test"],
        "npm install",
    ),
    "workspace": (
        {
            "package.json": package(["xo"], ["p/*"], build="make", lint="xo"),
            "p/a/package.json": package(lint="xo", test="node --test"),
        },
        ["npm run build", "npm run lint", "cd p/a && npm run test"],
        "npm install",
    ),
    "cargo": ({"Cargo.toml": "", "crates/a/Cargo.toml": ""}, ["cargo test"], None),
    "go": ({"go.mod": ""}, ["go vet ./...", "go test ./..."], None),
    "go.sum": ({"go.mod": "", "go.sum": ""}, ["go vet ./...", "go test ./..."], "go mod download"),
    "crates": ({"Cargo.toml": "", "Cargo.lock": "\nsource = 'a'"}, ["cargo test"], "cargo fetch"),
    "make": ({"Makefile": "check := 1\ntest: all\n"}, ["make test"], None),
    "make without its linter": (
        {"Makefile": "L ?= absent-lint\r\nlint:\r\n\t@$(L) a.c\r\ntest:\r\n\tcd t; sh \\\n\tall"},
        ["make test"],
        None,
    ),
    "maven": ({"api/pom.xml": "", "api/core/pom.xml": ""}, ["cd api && mvn -B test"], None),
    "gradle's wrapper": (
        {"build.gradle": "", "gradlew": "", "gradle/wrapper/gradle-wrapper.properties": "a=b"},
        ["sh gradlew --no-daemon test"],
        "sh gradlew --no-daemon --quiet help",
    ),
    "gradle": ({"settings.gradle.kts": "", "gradlew": ""}, ["sh gradlew --no-daemon test"], None),
    "cmake": ({"CMakeLists.txt": "project(a)"}, [CMAKE], None),
    "ctest": (
        {"CMakeLists.txt": "PROJECT (a)\ninclude(CTest)"},
        [f"{CMAKE} && ctest --test-dir build -C Debug --output-on-failure"],
        None,
    ),
    "solution": ({"My Shop.sln": "", "t/t.csproj": "xunit"}, ['dotnet test "My Shop.sln"'], None),
    "no solution": ({"a/a.csproj": "", "t/t.fsproj": "NUnit"}, ['dotnet test "t/t.fsproj"'], None),
    "rspec": (
        {"Gemfile": "gem 'rspec'\n# gem 'rubocop'", ".rubocop.yml": "", "spec/a_spec.rb": ""},
        ["bundle exec rspec"],
        "bundle install",
    ),
    "rake": (
        {"Gemfile": "gem 'rake'", "Rakefile": "Rake::TestTask.new", "test/a_test.rb": ""},
        ["bundle exec rake test"],
        "bundle install",
    ),
    "tests folder": ({"tests/test_a.py": ""}, ["python3 -m unittest discover -s tests"], None),
    "test folder": (
        {"test/a_test.py": ""},
        ['python3 -m unittest discover -s test -p "*test*.py"'],
        None,
    ),
    "tests.py": ({"tests.py": CASE}, ["python3 -m unittest discover"], None),
    "script of asserts": ({"tests.py": "assert 1"}, ["python3 tests.py"], None),
    "functions in tests.py": (
        {"tests.py": "def test_a(): pass"},
        [".venv/bin/python -m pytest -q tests.py"],
        f"{PIP} pytest",
    ),
    "django": (
        {"manage.py": "DJANGO_SETTINGS_MODULE", "a/__init__.py": "", "a/tests.py": ""},
        ["python3 manage.py test"],
        None,
    ),
    "pip": (
        {"pyproject.toml": "[project.optional-dependencies]\ntest = []", **PYTEST},
        [".venv/bin/python -m pytest -q"],
        f'{PIP} -e ".[test]" pytest',
    ),
    "uv": (
        {
            "pyproject.toml": "[tool.ruff]\n[dependency-groups]\nqa = ['pytest>=8', 'ruff-lsp']",
            "uv.lock": "",
            **PYTEST,
        },
        ["uv run python -m ruff check .", "uv run python -m pytest -q"],
        "uv sync --all-extras --group qa && uv pip install -q ruff",
    ),
    "poetry": (
        {"pyproject.toml": "[tool.poetry.group.a.dependencies]\nmypy='1'\n[tool.mypy]\nfiles='a'"},
        ["poetry run python -m mypy"],
        "poetry install --all-extras",
    ),
    "pipenv": (
        {"Pipfile": "", "tests/__init__.py": "", "tests/test_a.py": "import unittest\n"},
        ["pipenv run python -m unittest discover"],
        "pipenv install --dev",
    ),
}


@pytest.mark.parametrize(("files", "commands", "setup"), PROJECTS.values(), ids=PROJECTS)
def test_checks_and_set_up_are_detected(project, files, commands, setup):
    write_files(project.path, files)
    found = detect(project)
    assert ([check.cmd for check in found.checks], found.setup) == (commands, setup)


def test_the_inputs_are_what_the_installers_read(project):
    files = {
        "web/package.json": package(test="node --test", prepare="husky"),
        "pyproject.toml": "[project]\nreadme = 'README.md'",
        "README.md": "",
        "requirements.txt": "-r deps/base.txt\n-e .",
        "deps/base.txt": "-c pins.txt",
    }
    write_files(project.path, files)
    inputs = detect(project).setup_inputs
    read = [*files, "deps/pins.txt", "web/p/a/package.json", "web/patches/a", ".tool-versions"]
    assert [path for path in read if not matches(path, inputs)] == []
    assert not any(matches(path, inputs) for path in ("src/a.py", "web/index.js"))


@pytest.mark.parametrize(
    "files",
    [
        {"package.json": "{}", "p/a/package.json": package(prepare="husky && tsc")},
        {"package.json": '{"dependencies": {"a": "file:a"}}'},
        {"package.json": "{}", "binding.gyp": ""},
        {"package.json": "{}", "setup.py": ""},
        {"pyproject.toml": "[project]\n[build-system]\nbuild-backend = 'maturin'"},
        {"pyproject.toml": "[project]\n[tool.hatch.build.hooks.custom]"},
        {"requirements.txt": "./libs/a"},
        {"Gemfile": "gem 'rspec'", "a.gemspec": "s.extensions = []", "spec/a_spec.rb": ""},
    ],
)
def test_a_set_up_that_can_build_from_sources_has_no_inputs(project, files):
    write_files(project.path, files)
    found = detect(project)
    assert found.setup and found.setup_inputs is None


def test_a_project_where_nothing_is_found_says_so(ledger, repo, capsys):
    ready_project(Client(ledger), repo, False, has_checks=False)
    assert NO_CHECKS in capsys.readouterr().err


def test_what_is_accepted_is_kept_outside_the_repository(project):
    commit_files(project.path, {".gitignore": ".env*\n", "go.mod": "", "api/main.go": ""})
    write_files(project.path, {".env": "", "api/.env.local": "", ".environment": ""})
    found = detect(project)
    assert not is_configured(project) and project_settings(project).checks == []
    accept_detected(project, found)
    settings = project_settings(project)
    assert (settings.checks, settings.fork.copied) == (found.checks, [".env", "api/.env.local"])
    assert is_configured(project) and git(project.path, "status", "--porcelain") == ""
