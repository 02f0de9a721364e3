import json

import pytest

from forkyard.projects.detection import accept_detected, detect, is_configured
from forkyard.projects.opening import open_project, owner_in
from forkyard.projects.settings import project_settings
from tests.support.repos import commit_files, git, make_repo, write_files

NODE = json.dumps({"scripts": {"test": "vitest", "lint": "eslint ."}})


@pytest.mark.parametrize(
    ("files", "commands", "setup"),
    [
        ({"package.json": NODE}, ["npm run lint", "npm run test"], "npm install"),
        (
            {"package.json": "\ufeff" + NODE, "pnpm-lock.yaml": ""},
            ["pnpm run lint", "pnpm run test"],
            "pnpm install --frozen-lockfile",
        ),
        ({"package.json": "[", "yarn.lock": ""}, [], "yarn install --frozen-lockfile"),
        ({"Cargo.toml": ""}, ["cargo test"], None),
        ({"go.mod": ""}, ["go vet ./...", "go test ./..."], None),
        ({"Makefile": "check := 1\ntest: all\n"}, ["make test"], None),
        ({"tests/test_a.py": ""}, ["python3 -m unittest discover -s tests"], None),
        (
            {"pyproject.toml": "[project]", "uv.lock": "", "test_a.py": "def test_a(): pass"},
            ["uv run python -m pytest -q"],
            "uv sync --all-extras",
        ),
        (
            {
                "pyproject.toml": "[project.optional-dependencies]\ntest = []",
                "test_a.py": "def test_a(): pass",
            },
            [".venv/bin/python -m pytest -q"],
            'python3 -m venv .venv && .venv/bin/python -m pip install -q -e ".[test]" pytest',
        ),
        ({}, [], None),
    ],
)
def test_checks_and_set_up_are_detected(project, files, commands, setup):
    write_files(project.path, files)
    found = detect(project)
    assert ([check.cmd for check in found.checks], found.setup) == (commands, setup)


def test_what_is_accepted_is_kept_outside_the_repository(project):
    commit_files(project.path, {".gitignore": ".env*\n", "go.mod": "", "api/main.go": ""})
    write_files(project.path, {".env": "", "api/.env.local": "", ".environment": ""})
    found = detect(project)
    assert not is_configured(project) and project_settings(project).checks == []
    accept_detected(project, found.checks, found.setup, found.copied)
    settings = project_settings(project)
    assert (settings.checks, settings.fork.copied) == (found.checks, [".env", "api/.env.local"])
    assert is_configured(project) and git(project.path, "status", "--porcelain") == ""


def test_a_subfolder_a_link_and_a_fork_all_open_the_same_project(yard, tmp_path):
    (yard.repo / "deep").mkdir()
    (tmp_path / "link").symlink_to(yard.repo)
    for folder in (yard.repo / "deep", tmp_path / "link", yard.folder(yard.run())):
        assert open_project(yard.ledger, folder) == yard.project
    assert open_project(yard.ledger, make_repo(tmp_path / "twin" / "shop")).id != yard.project.id


@pytest.mark.parametrize(
    ("address", "owner"),
    [
        ("git@example.com:acme/shop.git", "acme"),
        ("https://user:secret@example.com/acme/team/shop/", "acme/team"),
        ("ssh://git@example.com:22/acme/shop", "acme"),
        ("/srv/git/shop.git", None),
        ("C:/repos/acme/shop", None),
        ("file:///srv/git/shop", None),
    ],
)
def test_the_org_is_the_owner_in_the_remotes_address(address, owner):
    assert owner_in(address) == owner
