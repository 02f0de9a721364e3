"""The gateway and the name server, with no run around them."""

import os
import resource
import socket
import time
from contextlib import ExitStack, closing, suppress

from forkyard.forks.sandbox.setup_hosts import hosts_of_set_ups
from forkyard.hosts.sandbox.gateway import Gateway
from forkyard.hosts.sandbox.network import Network, Verdict

DIAL = """
import socket
connection = socket.create_connection(("{}", {}))
connection.send(b"GET /a HTTP/1.0\\r\\n\\r\\n")
print(connection.makefile().read())
"""


def test_the_gateway_accepts_again_after_a_shortage_of_files():
    listener, limits = (
        socket.create_server(("127.0.0.1", 0)),
        resource.getrlimit(resource.RLIMIT_NOFILE),
    )
    clients = [socket.socket() for _ in range(3)]
    with ExitStack() as stack:
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
        stack.enter_context(closing(Gateway(listener, Network(), None, {}, None)))
        assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] > 256
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
        with ExitStack() as held:
            with suppress(OSError):
                while True:
                    held.callback(os.close, os.dup(listener.fileno()))
            for client in clients:
                stack.enter_context(client).connect(listener.getsockname())
            time.sleep(0.1)
        for client in clients:
            client.settimeout(20)
            client.sendall(b"CONNECT a.invalid:443 HTTP/1.1\r\n\r\n")
            assert b"403" in client.recv(100)


def test_a_vpns_address_is_public_for_a_name_but_not_as_a_number():
    assert Network().usable("a.example", 443, ["198.18.0.5"]) == ["198.18.0.5"]
    for number in ("198.18.0.5", "3323068421", "0xc6120005", "198.18.5"):
        assert not Network().usable(number, 443, ["198.18.0.5"])


def test_a_public_registry_may_be_led_to_a_companys_mirror():
    assert Network().usable("registry.npmjs.org", 443, ["10.0.0.1"]) == ["10.0.0.1"]
    assert not Network().usable("registry.npmjs.org", 22, ["10.0.0.1"])


def test_only_registries_that_take_no_upload_need_no_question():
    assert Network().verdict("static.crates.io", 443) == Verdict.ALLOW
    assert Network(registries=["a.example"]).verdict("a.example", 443) == Verdict.ASK
    assert Network().verdict("registry.npmjs.org", 443) == Verdict.ASK


def test_a_tool_that_ignores_the_proxy_reaches_a_listed_name_and_no_other(sandbox, web, resolving):
    port = web().port
    host = sandbox(hosts=[f"{resolving}:{port}"])

    def dial(name):
        done = host.run(["python3", "-c", DIAL.format(name, port)], cwd=str(host.scope.folder))
        return done.stdout + done.stderr

    assert b"served /a" in dial(resolving) and b"gaierror" in dial("other.invalid")


def test_java_is_told_the_private_home(sandbox):
    host = sandbox()
    done = host.run(["getent", "passwd", str(os.getuid())], cwd=str(host.scope.folder))
    assert done.stdout.decode().split(":")[5] == str(host.private_home)


def test_a_registry_that_was_refused_is_not_said_to_be_used(boxed, yard, web, resolving):
    server = web()
    fetch = f"import urllib.request as u; u.urlopen('http://{resolving}:{server.port}/')"
    yard.settings(fork={"setup": f'python3 -c "{fetch}"'})
    assert boxed("true").status == "failed" and not server.asked
    with yard.ledger.read() as db:
        assert not hosts_of_set_ups(db, yard.project.id)
