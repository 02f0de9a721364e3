"""What a request is: a function of the core that a client can name, with plain arguments.

The core supplies three parameters, by their names: `db` (a snapshot of the database) or `ledger`
if that comes first, and `progress`. All others, and the result, must survive JSON.
"""

import inspect
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar, overload

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from forkyard.ledger.store import Ledger

P = ParamSpec("P")
T = TypeVar("T", covariant=True)
U = TypeVar("U")
# Told how far a request is. It stops the request by raising.
Progress = Callable[..., None]


class Request(Generic[P, T]):
    """Calling one does nothing yet: it makes a Call, for a Client to carry out."""

    def __init__(self, handler: Callable[..., Any]) -> None:
        self.handler = handler

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> "Call[T]":
        return Call(self, self.signature.bind(*args, **kwargs).arguments)

    @cached_property
    def supplied(self) -> set[str]:
        return {"db", "ledger", "progress"}.intersection(inspect.signature(self.handler).parameters)

    @cached_property
    def signature(self) -> inspect.Signature:
        """The parameters that the client gives."""
        parameters = inspect.signature(self.handler).parameters.values()
        return inspect.Signature([each for each in parameters if each.name not in self.supplied])

    @property
    def can_be_stopped(self) -> bool:
        return "progress" in self.supplied or inspect.iscoroutinefunction(self.handler)


@dataclass(frozen=True)
class Call(Generic[T]):
    request: Request[..., Any]
    arguments: dict[str, Any]
    finish: Callable[[Any], T] = lambda result: result

    def then(self, step: Callable[[T], U]) -> "Call[U]":
        """Work on the result in the client, on the thread that waited for it."""
        return Call(self.request, self.arguments, lambda result: step(self.finish(result)))


@overload
def request(handler: Callable[Concatenate["Connection", P], U]) -> Request[P, U]: ...
@overload
def request(
    handler: Callable[Concatenate["Ledger", P], Coroutine[Any, Any, U]],
) -> Request[P, U]: ...
@overload
def request(handler: Callable[Concatenate["Ledger", P], U]) -> Request[P, U]: ...
@overload
def request(handler: Callable[P, U]) -> Request[P, U]: ...
def request(handler: Callable[..., Any]) -> Request[..., Any]:
    return Request(handler)
