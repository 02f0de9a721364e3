"""A proxy on loopback that plays the vendors' own hosts, and forwards nothing.

It has the scripted model behind a sign-in. As with the real ones, a refresh token works once, and
a renewal ends the access token before it.
"""

import base64
import datetime
import json
import os
import re
import ssl
import threading
import time
from contextlib import suppress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.model_server import Handler

HOSTS = (
    *("platform.claude.com", "api.anthropic.com", "auth.openai.com", "api.openai.com"),
    *("chatgpt.com", "generativelanguage.googleapis.com", "api.cerebras.ai"),
)
CLAIMS = {"https://api.openai.com/auth": {"chatgpt_account_id": "me", "chatgpt_plan_type": "pro"}}


class Vendors:
    def __init__(self, server, folder):
        """Takes over the scripted model's `server`, and becomes the user's proxy."""
        self.hosts, self.renewals, self.refused = set(), 0, []
        self.access, self.refresh = None, "refresh-0"
        self.renewing, self.may_answer, self.turned_away = (threading.Event() for _ in range(3))
        self.may_answer.set()
        authority, self.tls = _certificates(folder)
        server.RequestHandlerClass, server.vendors = VendorHandler, self
        os.environ |= dict.fromkeys(("https_proxy", "HTTPS_PROXY"), server.url)
        os.environ |= dict.fromkeys(("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"), str(authority))
        os.environ["no_proxy"] = "127.0.0.1,localhost"

    def issue(self, seconds):
        """A new access token, which lasts that long."""
        claims = {**CLAIMS, "exp": int(time.time() + seconds), "n": self.renewals}
        body = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
        self.access = f"e30.{body}.c2ln"
        return self.access


class VendorHandler(Handler):
    def do_CONNECT(self):
        vendors, host = self.server.vendors, self.path.partition(":")[0]
        vendors.hosts.add(host)
        self.send_response(200 if host in HOSTS else 403)
        self.end_headers()
        if host in HOSTS:
            with suppress(OSError), vendors.tls.wrap_socket(self.connection, True) as secure:
                VendorHandler(secure, self.client_address, self.server)

    def do_GET(self):
        if "accounts/check" in self.path:
            account = {"id": "me", "workspace_backend_origin": "https://chatgpt.com"}
            account["account_routing_override"] = "NO_CONSTRAINT"
            self._send_json(200, {"accounts": [account]})
        else:
            super().do_GET()

    def do_POST(self):
        vendors = self.server.vendors
        if self.path.endswith("/oauth/token"):
            self._renew(vendors, self.rfile.read(int(self.headers["Content-Length"])).decode())
        elif vendors.access and self.headers["Authorization"] != f"Bearer {vendors.access}":
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            vendors.turned_away.set()
            self._send_json(401, {"error": {"type": "authentication_error", "message": "Expired"}})
        else:
            super().do_POST()

    def _renew(self, vendors, body):
        given = re.findall(r"refresh-\d+", body)
        if given != [vendors.refresh]:
            vendors.refused += given
            vendors.turned_away.set()
            self._send_json(400, {"error": "invalid_grant"})
            return
        vendors.renewals += 1
        vendors.refresh = f"refresh-{vendors.renewals}"
        tokens = {"access_token": vendors.issue(36_000), "refresh_token": vendors.refresh}
        vendors.renewing.set()
        vendors.may_answer.wait(60)
        self._send_json(200, {**tokens, "expires_in": 36_000, "scope": "user:inference"})


def _certificates(folder):
    """The file of an authority, and a server's context with a certificate from it."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    day = datetime.timedelta(days=1)

    def signed(name, extension):
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={n}") for n in ("authority", name))
        serial, public = x509.random_serial_number(), key.public_key()
        builder = x509.CertificateBuilder(issuer, subject, public, serial, now - day, now + day)
        certificate = builder.add_extension(extension, False).sign(key, hashes.SHA256())
        return certificate.public_bytes(serialization.Encoding.PEM)

    authority, own = folder / "authority.pem", folder / "vendors.pem"
    authority.write_bytes(signed("authority", x509.BasicConstraints(True, None)))
    names = x509.SubjectAlternativeName(list(map(x509.DNSName, HOSTS)))
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    own.write_bytes(
        signed("vendors", names) + key.private_bytes(*form, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(own)
    return authority, context
