"""Requests, results and errors as JSON, for a client in another process.

A message is {"request": "runs.get", "arguments": {…}}, and its answer has "result" or "error".
"""

import logging
import pkgutil
from functools import cache
from typing import TYPE_CHECKING, Any, get_type_hints

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.encoding import dumps, loads, typed
from forkyard.api.requests import Progress, Request
from forkyard.system.errors import BadInputError, ForkyardError, explain

if TYPE_CHECKING:
    from forkyard.system.helper import Helper

log = logging.getLogger(__name__)


@cache
def requests() -> dict[str, Request[..., Any]]:
    """Every request, by its module's name and its own."""
    return {
        f"{module.name}.{name}": value
        for module in pkgutil.iter_modules(api.__path__)
        for name, value in vars(getattr(api, module.name)).items()
        if isinstance(value, Request)
    }


@cache
def types_of(request: Request[..., Any]) -> dict[str, Any]:
    """The type of each argument, and under "return" that of the result."""
    hints = get_type_hints(request.handler)
    return {name: kind for name, kind in hints.items() if name not in request.supplied}


def message_of(request: Request[..., Any], arguments: dict[str, Any]) -> bytes:
    name = next(name for name, each in requests().items() if each is request)
    return dumps({"request": name, "arguments": arguments})


def result_of(request: Request[..., Any], answered: bytes) -> Any:
    """Raises the error, if that is what came back."""
    reply = loads(answered)
    if "error" in reply:
        raise typed(reply["error"], ForkyardError)
    return typed(reply["result"], types_of(request)["return"])


def answer(
    core: Client,
    message: bytes,
    progress: Progress | None = None,
    helper: "Helper | None" = None,
) -> bytes:
    """The core's side. It blocks, and never raises."""
    try:
        return dumps({"result": core.perform(*_understood(message), progress, helper)})
    except ForkyardError as error:
        return dumps({"error": error})
    except Exception as error:
        if not isinstance(error, OSError):
            log.exception("A request failed.")
        return dumps({"error": ForkyardError(explain(error))})


def _understood(message: bytes) -> tuple[Request[..., Any], dict[str, Any]]:
    try:
        asked = loads(message)
        request = requests()[asked["request"]]
        given = request.signature.bind(**asked["arguments"]).arguments
        return request, {name: typed(given[name], types_of(request)[name]) for name in given}
    except (LookupError, TypeError, ValueError, RecursionError) as error:
        raise BadInputError(f"This Forkyard does not understand the request: {error}") from None
