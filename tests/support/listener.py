"""A service on loopback that takes alerts."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "s3cr3t-t0ken"


class Listener(ThreadingHTTPServer):
    """Put `address` in the setting `alerts`. `alerts` has each title and text that it took."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"json://127.0.0.1:{self.server_port}/{SECRET}"
        self.alerts, self.status, self.calls = [], 200, 0
        self.answers = threading.Event()  # Clear it, and the service hangs.
        self.answers.set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.answers.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.status
        self.server.calls += 1
        self.server.answers.wait()
        if status == 200:
            self.server.alerts.append((sent["title"], sent["message"]))
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass
