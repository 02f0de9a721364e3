import json

import pytest

from forkyard.projects.toolchains.folder import Folder
from forkyard.projects.toolchains.serving import dev_command
from tests.support.repos import write_files

APP = "from flask import Flask\napp = Flask(__name__)\n"
FLASK = "-m flask --app {} run --debug --port $P"


def scripts(**named):
    return {"package.json": json.dumps({"scripts": named})}


PROJECTS = {
    "nothing": ({"a.py": ""}, None),
    "express": (scripts(start="node ./bin/www"), "PORT=$P npm run start"),
    "vite": (scripts(dev="tsc && vite --open", start="node ."), "npm run dev -- --port $P"),
    "pnpm": (scripts(dev="vite") | {"pnpm-lock.yaml": ""}, "pnpm run dev --port $P"),
    "flask": (
        {"server.py": APP, "requirements.txt": "Flask"} | scripts(dev="webpack"),
        ".venv/bin/python " + FLASK.format("server.py"),
    ),
    "flask factory": (
        {
            "pyproject.toml": '[project]\ndependencies = ["flask"]',
            "uv.lock": "",
            "blog/__init__.py": "def create_app():\n    app = Flask(__name__)",
            "tests/app.py": APP,
        },
        "uv run python " + FLASK.format("blog"),
    ),
    "django": ({"manage.py": "DJANGO_SETTINGS_MODULE"}, "python3 manage.py runserver $P"),
    "rails": ({"bin/rails": ""}, "bundle exec ruby bin/rails server -p $P"),
    "cargo": ({"Cargo.toml": "", "src/main.rs": ""}, "PORT=$P cargo run"),
    "a crate with no program": ({"Cargo.toml": "", "src/lib.rs": ""}, None),
    "go": ({"go.mod": "", "main.go": "package main"}, "PORT=$P go run ."),
    "go with commands": (
        {"go.mod": "", "cmd/admin/main.go": "", "cmd/server/main.go": ""},
        "PORT=$P go run ./cmd/server",
    ),
}


@pytest.mark.parametrize(("files", "expected"), PROJECTS.values(), ids=PROJECTS)
def test_the_proposed_command_serves_on_the_forks_port(files, expected, tmp_path):
    write_files(tmp_path, files)
    proposed = dev_command(Folder(tmp_path, frozenset(files)))
    assert proposed == (expected and expected.replace("$P", "$FORKYARD_PORT"))
