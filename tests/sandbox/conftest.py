import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from forkyard.hosts.local import LocalHost
from forkyard.hosts.sandbox.host import SandboxHost, Scope
from forkyard.settings.schema import SandboxSettings
from tests.sandbox.registry import NAME
from tests.support.scripted import python_backend

collect_ignore_glob = ["test_*.py"] if sys.platform == "win32" else []
only_on_linux = pytest.mark.skipif(sys.platform != "linux", reason="It needs Linux's namespaces.")

AUTHOR = """
import subprocess, sys
script = sys.stdin.read().split("do: ")[-1].split(" :end")[0]
subprocess.run(f"( {script} ) >>out.txt 2>&1; echo end >>out.txt", shell=True)
"""


@pytest.fixture
def sandbox(tmp_path):
    """`sandbox(**settings)` gives the host of a check, with no run or fork around it."""

    def sandbox(**settings):
        work, checkout, private = (tmp_path / name for name in ("work", "checkout", "private"))
        for folder in (work, checkout):
            folder.mkdir(exist_ok=True)
        scope = Scope(work, checkout, private, lambda: SandboxSettings(**settings), private / "c")
        return SandboxHost(LocalHost(), scope)

    return sandbox


@pytest.fixture
def resolving(monkeypatch):
    """A name that resolves to loopback in this process, which has the gateway."""
    look_up = socket.getaddrinfo

    def with_name(host, *more, **named):
        return look_up("127.0.0.1" if host == NAME else host, *more, **named)

    monkeypatch.setattr(socket, "getaddrinfo", with_name)
    return NAME


@pytest.fixture
def boxed(yard):
    """`boxed(script)` gives the sandboxed run whose author ran it, with its output in out.txt."""
    python_backend("shell", AUTHOR)
    yard.settings(permissions="sandbox", author="shell", attempts=1)
    return lambda script, **asked: yard.run(f"do: {script} :end", **asked)


@pytest.fixture(params=["agent", "check"])
def inside(request, yard, boxed):
    """`inside(script)` gives what it prints, as an agent's command and as a check."""

    def inside(script):
        if request.param == "agent":
            inside.run = run = boxed(script)
            return (yard.folder(run) / "out.txt").read_text().removesuffix("end\n")
        inside.run = run = boxed("true", checks=[script])
        return yard.history(run).checks[-1].log.read_text()

    return inside


@pytest.fixture
def web():
    """`web()` starts a server on loopback, which answers with the path that it was asked for."""
    servers = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.asked.append((self.path, dict(self.headers)))
            body = self.server.pages.get(self.path, f"served {self.path}\n".encode())
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    def start(pages=None):
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.asked, server.pages, server.port = [], pages or {}, server.server_address[1]
        server.url = f"http://127.0.0.1:{server.port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
