"""Real pip and npm install from registries on loopback, which the user's settings name."""

import io
import json
import os
import sys
import tarfile
import zipfile

from tests.support.commands import forkyard
from tests.support.repos import commit_files

UNIT_TEST = """
import unittest, greeting
class Greeting(unittest.TestCase):
    def test_word(self):
        self.assertEqual(greeting.WORD, "hello")
"""


def wheel():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("greeting.py", "WORD = 'hello'")
        about = "greeting-1.dist-info"
        archive.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1")
        archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr(f"{about}/RECORD", "")
    return content.getvalue()


def tarball(files):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            (member := tarfile.TarInfo(f"package/{name}")).size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


def passes_in_the_sandbox(yard, server):
    forkyard("projects", "accept", "--sandbox", cwd=yard.repo)
    run = yard.run()
    assert (run.status, run.checks) == ("approved", (("test", 0),)), run.detail
    assert server.asked and not any("Authorization" in headers for _, headers in server.asked)


def test_a_python_project(yard, web, home):
    name = "greeting-1-py3-none-any.whl"
    server = web({"/greeting/": f'<a href="/{name}">{name}</a>'.encode(), f"/{name}": wheel()})
    address = server.url.replace("//", "//me:hunter2@")
    (home / ".config/pip").mkdir(parents=True)
    (home / ".config/pip/pip.conf").write_text(f"[global]\nindex-url = {address}\n")
    os.environ["PATH"] = f"{sys.base_prefix}/bin:{os.environ['PATH']}"
    os.environ["PIP_DISABLE_PIP_VERSION_CHECK"] = "1"
    commit_files(yard.repo, {"requirements.txt": "greeting", "test_greeting.py": UNIT_TEST})
    passes_in_the_sandbox(yard, server)


def test_an_npm_project(yard, web, home):
    server, about = web(), {"name": "greeting", "version": "1.0.0"}
    listed = about | {"dist": {"tarball": f"{server.url}/greeting.tgz"}}
    index = {"name": "greeting", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": listed}}
    server.pages["/greeting"] = json.dumps(index).encode()
    server.pages["/greeting.tgz"] = tarball({"package.json": json.dumps(about), "index.js": ""})
    token = f"{server.url.removeprefix('http:')}/:_authToken=hunter2"
    (home / ".npmrc").write_text(
        f"registry={server.url}\n{token}\nupdate-notifier=false\naudit=false"
    )
    project = {"scripts": {"test": "node -r greeting -e 0"}, "dependencies": {"greeting": "1"}}
    commit_files(yard.repo, {"package.json": json.dumps(project), ".gitignore": "node_modules"})
    passes_in_the_sandbox(yard, server)
