"""Sends requests as a client on another machine would."""

import pytest

from forkyard.api import wire
from forkyard.api.client import Client


@pytest.fixture(autouse=True)
def through_json(monkeypatch):
    """Every client's arguments, results and errors become JSON on their way."""

    def call(client, call, progress=None, helper=None):
        message = wire.message_of(call.request, call.arguments)
        return call.finish(
            wire.result_of(call.request, wire.answer(client, message, progress, helper))
        )

    monkeypatch.setattr(Client, "call", call)
