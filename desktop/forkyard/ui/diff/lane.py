"""A queue of requests to one helper process."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from PySide6.QtCore import QCoreApplication, QObject

from forkyard.api.requests import Call
from forkyard.ui.context import Context, OnError

T = TypeVar("T")


class _Request(NamedTuple):
    key: str
    call: Call[Any]
    on_result: Callable[[Any], object]
    on_error: OnError


class Lane(QObject):
    """One request runs at a time. A newer one takes the place of a waiting one with its key."""

    def __init__(self, context: Context, parent: QObject) -> None:
        super().__init__(parent)
        self._context = context
        self._helper = helper = context.core.helper()
        self._waiting: dict[str, _Request] = {}
        self.running: str | None = None
        self.destroyed.connect(lambda: helper.stop())
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.abort)

    def ask(
        self,
        key: str,
        call: Call[T],
        on_result: Callable[[T], object],
        on_error: OnError | None = None,
    ) -> None:
        self._waiting[key] = _Request(key, call, on_result, on_error or self._context.report)
        self._next()

    def has(self, key: str) -> bool:
        return key == self.running or key in self._waiting

    def is_waiting(self, key: str) -> bool:
        return key in self._waiting

    def abort(self) -> None:
        """Forget all requests and end the process. The next request starts another."""
        self._waiting.clear()
        self._context.drop(self, "request")
        self.running = None
        self._helper.stop()

    def _next(self) -> None:
        if self.running or not self._waiting:
            return
        request = self._waiting.pop(next(iter(self._waiting)))
        self.running = request.key
        self._context.load(
            self,
            "request",
            partial(self._context.core.call, request.call, helper=self._helper),
            lambda result: self._end(request.on_result, result),
            lambda error: self._end(request.on_error, error),
        )

    def _end(self, callback: Callable[[Any], object], value: object) -> None:
        self.running = None
        try:
            callback(value)
        finally:
            self._next()
