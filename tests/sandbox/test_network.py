"""A proxy of the tests' own stands for the user's, and answers for every name."""

import asyncio
import os
import threading
import urllib.request
from contextlib import suppress

import pytest

from forkyard.forks import dev_server
from forkyard.forks.records import get_fork
from forkyard.hosts.sandbox.network import Network, Verdict, is_public
from forkyard.presence import asks
from forkyard.seats import host_requests
from tests.sandbox.conftest import only_on_linux
from tests.support.commands import forkyard, wait_for

GET = """python3 -c 'import sys, urllib.request as u
try: print(u.urlopen(sys.argv[1]).read().decode(), end="")
except OSError as e: print(e.read().decode() if hasattr(e, "read") else "no route\\n", end="")'"""


@pytest.fixture
def proxy(web, monkeypatch):
    server = web()
    os.environ["http_proxy"] = server.url.replace("//", "//me:word@")
    monkeypatch.setattr(host_requests, "PATIENCE_SECONDS", 0.3)
    return server


def all_asks(ledger):
    with ledger.read() as db:
        return db.exec_driver_sql("SELECT detail, decision FROM asks ORDER BY seq").all()


def test_a_listed_host_is_reached_through_the_users_proxy(inside, yard, proxy):
    yard.settings(sandbox={"hosts": ["*.shop.invalid"]})
    assert inside(f"{GET} http://api.shop.invalid/a") == "served http://api.shop.invalid:80/a\n"
    assert proxy.asked[0][1]["Proxy-Authorization"] == "Basic bWU6d29yZA=="
    assert not all_asks(yard.ledger)


def test_another_host_is_asked_for_once_and_denied_with_nobody_there(inside, yard, proxy):
    said = inside(f"{GET} http://other.invalid/; {GET} http://other.invalid/b")
    assert said.count("sandbox refused other.invalid") == 2 and not proxy.asked
    assert all_asks(yard.ledger) == [("other.invalid", "deny")]
    assert forkyard("conversation", inside.run.id).stdout.count("The sandbox refused other") == 1


def test_always_allows_a_host_for_later_runs(boxed, yard, proxy, monkeypatch):
    monkeypatch.setattr(host_requests, "PATIENCE_SECONDS", 60)

    def open_asks():
        with yard.ledger.read() as db:
            return asks.open_asks(db)

    def answer():
        asks.answer(yard.ledger, wait_for(open_asks)[0].id, asks.Answer("always"))

    threading.Thread(target=answer).start()
    for _ in range(2):
        boxed(f"{GET} http://other.invalid/")
    assert len(proxy.asked) == 2 and all_asks(yard.ledger) == [("other.invalid", "always")]


def test_only_listed_ports_of_this_machine_are_reached(inside, yard, web):
    listed, unlisted = web(), web()
    yard.settings(sandbox={"local_ports": [listed.port]})
    said = inside(f"{GET} {listed.url}/a; {GET} {unlisted.url}; no_proxy= {GET} {unlisted.url}")
    assert said.startswith("served /a\nno route\n") and "private address" in said
    assert not unlisted.asked and not all_asks(yard.ledger)


def test_a_first_set_up_teaches_later_ones_its_hosts(boxed, yard, proxy):
    yard.settings(fork={"setup": "sh setup.sh || true; " + f"{GET} http://packages.invalid/"})
    first = boxed("true")
    (yard.folder(first) / "setup.sh").write_text(f"{GET} http://new.invalid/")
    first = yard.reply(first, "do: true :end")
    boxed(f"{GET} http://packages.invalid/", after=first.id)
    set_ups = 3  # Each fork's, and one more because setup.sh changed.
    assert [path for path, _ in proxy.asked] == ["http://packages.invalid:80/"] * set_ups
    assert set(all_asks(yard.ledger)) == {("new.invalid", "deny"), ("packages.invalid", "deny")}
    assert "allow-hosts" in forkyard("show", first.id).stdout
    forkyard("projects", "allow-hosts", cwd=yard.repo)
    assert (
        "served" in (yard.folder(boxed(f"{GET} http://packages.invalid/")) / "out.txt").read_text()
    )


@only_on_linux
def test_a_dev_server_is_reached_from_outside_and_a_set_ups_from_the_checks(boxed, yard):
    serve = "python3 -m http.server --bind 127.0.0.1"
    setup = (
        f"{serve} 8123 >/dev/null 2>&1 & until {GET} http://localhost:8123/a.txt | grep -v route"
    )
    yard.settings(fork={"setup": f"{setup}; do :; done; sleep 1", "dev": f"{serve} $FORKYARD_PORT"})
    run = boxed("true", checks=[f"{GET} http://localhost:8123/out.txt | grep end"])
    assert run.status == "approved"
    with yard.ledger.read() as db:
        fork = asyncio.run(dev_server.start(yard.ledger, get_fork(db, run.fork_id)))

    def page():
        with suppress(OSError):
            return urllib.request.urlopen(f"{dev_server.address(fork)}/out.txt").read()

    assert [wait_for(page, 20), page(), page()] == [b"end\n"] * 3
    dev_server.stop(fork)
    assert not page()


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.2", "10.0.0.1", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1"),
        *("0.0.0.0", "fd00::1", "fe80::1%eth0", "::ffff:10.0.0.1", "64:ff9b::a00:1", "224.0.0.1"),
    ],
)
def test_a_private_address_is_reached_only_if_listed_or_configured(address):
    assert not is_public(address) and Network().verdict(address, 80) == Verdict.REFUSE_PRIVATE
    assert Network().usable("example.com", 443, [address, "93.184.216.34"]) == ["93.184.216.34"]
    for network in (Network(["example.com"]), Network(registries=["example.com"])):
        assert network.usable("example.com", 443, [address]) == [address]


@pytest.mark.parametrize(
    ("host", "port", "verdict"),
    [
        ("a.example.com", 443, Verdict.ALLOW),
        ("example.com", 443, Verdict.ASK),
        ("notexample.com", 443, Verdict.ASK),
        ("db", 5432, Verdict.ALLOW),
        ("db", 22, Verdict.ASK),
        ("stats.invalid", 443, Verdict.REFUSE_QUIETLY),
        ("localhost", 11434, Verdict.ALLOW),
        ("localhost", 22, Verdict.REFUSE_PRIVATE),
    ],
)
def test_what_the_lists_say_of_a_host(host, port, verdict):
    network = Network(["*.Example.com", "db:5432", "127.0.0.1:11434"], [], ["stats.invalid"])
    assert network.verdict(host, port) == verdict
