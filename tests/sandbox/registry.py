"""A package registry that speaks HTTPS on loopback, with the package `greeting` for each tool."""

import base64
import hashlib
import io
import json
import ssl
import subprocess
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NAME = "packages.test"


class Registry(ThreadingHTTPServer):
    def __init__(self, folder, address=("127.0.0.1", 0)):
        super().__init__(address, _Handler)
        self.certificate, key = folder / "ca.pem", folder / "key.pem"
        new = "req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
        for words in (
            f"{new} -subj /CN=ca -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
            f"{new} -subj /CN={NAME} -keyout key.pem -out own.pem -CA ca.pem -CAkey ca.key"
            f" -addext subjectAltName=DNS:{NAME} -addext basicConstraints=CA:FALSE",
        ):
            subprocess.run(["openssl", *words.split()], cwd=folder, capture_output=True, check=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / "own.pem", key)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.host = f"{NAME}:{self.server_port}".removesuffix(":443")
        self.url, self.asked = f"https://{self.host}", []
        self.pages = _for_python() | _for_node(self.url)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append((self.path, dict(self.headers)))
        body = self.server.pages.get(self.path, b"")
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", "application/json" if body[:1] == b"{" else "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "max-age=600")
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def tarball(files):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            (member := tarfile.TarInfo(name)).size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


def _for_python():
    name, about = "greeting-1-py3-none-any.whl", "greeting-1.dist-info"
    wheel = {
        "greeting.py": "WORD = 'hello'",
        f"{about}/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1",
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true",
        f"{about}/RECORD": "",
    }
    return {"/greeting/": f'<a href="/{name}">{name}</a>'.encode(), f"/{name}": zipped(wheel)}


def _for_node(url):
    about, place = {"name": "greeting", "version": "1.0.0"}, "/greeting/-/greeting-1.0.0.tgz"
    packed = tarball({"package/package.json": json.dumps(about), "package/index.js": ""})
    digest = base64.b64encode(hashlib.sha512(packed).digest()).decode()
    index = {
        "name": "greeting",
        "dist-tags": {"latest": "1.0.0"},
        "versions": {
            "1.0.0": about | {"dist": {"tarball": url + place, "integrity": f"sha512-{digest}"}}
        },
        "time": {"1.0.0": "2020-01-01T00:00:00.000Z"},
    }
    return {"/greeting": json.dumps(index).encode(), place: packed}
