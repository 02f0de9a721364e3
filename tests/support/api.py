"""Sends requests as a client on another machine would."""

import pytest

from forkyard.api import wire
from forkyard.api.client import Client
from forkyard.api.requests import request


@pytest.fixture(autouse=True)
def through_json(monkeypatch):
    """Every client's arguments, results and errors become JSON on their way."""

    def call(client, call, progress=None, helper=None):
        message = wire.message_of(call.request, call.arguments)
        return call.finish(
            wire.result_of(call.request, wire.answer(client, message, progress, helper))
        )

    monkeypatch.setattr(Client, "call", call)


@pytest.fixture
def declare(monkeypatch):
    """`declare(function)` makes it a request, for this test."""

    def declare(handler):
        monkeypatch.setitem(wire.requests(), handler.__name__, declared := request(handler))
        return declared

    return declare
