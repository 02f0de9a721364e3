"""HTTP for every forge: the sign-in, limits, conditional requests and pages."""

import logging
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from itertools import chain
from types import GenericAlias
from typing import Any, TypeVar, cast

import httpx2
import msgspec

from forkyard import __version__
from forkyard.forges.errors import (
    ForgeError,
    NotFoundError,
    OfflineError,
    RateLimitError,
    RefusedError,
    ServerFaultError,
    SignInError,
)
from forkyard.forges.markup import visible_line
from forkyard.forges.sign_in import SignIn, how_to_sign_in
from forkyard.forges.sites import NAMES, Site
from forkyard.system.text import duration, first_line

T = TypeVar("T")
Query = Mapping[str, str | int]

LOG_BYTES = 256_000
LARGEST_ANSWER = 32_000_000
MOST_ITEMS, LARGEST_LIST = 5000, 64_000_000
WRITE_GAP = {"api.github.com": 1.0}  # Seconds. GitHub asks for it.
_LOG_SECONDS = 120
_KEPT_ANSWERS = 1000
_UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)
_UNREACHED = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)
# A runner's time stamps, and GitLab's marks for the sections of a log.
_LOG_NOISE = re.compile(
    r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z (\d\d[OE][ +])?|section_(start|end):\d+:\S{1,200}?\r",
    re.MULTILINE,
)

# It logs each address, and a link to a job's log has a key in it.
logging.getLogger("httpx2").setLevel(logging.WARNING)


class Client:
    """Sends one call at a time. A path is below the site's API."""

    def __init__(self, site: Site, find_sign_ins: Callable[[], Iterator[SignIn]]) -> None:
        self.site = site
        self.sign_in: SignIn | None = None
        self._find_sign_ins = find_sign_ins
        self._lock = threading.RLock()
        self._answers: dict[str, tuple[httpx2.Response, bytes]] = {}  # Those with an ETag.
        self._retry_at = self._wrote_at = 0.0
        self._backoff = 60.0
        self._last_headers = httpx2.Headers()

    def get(self, path: str, shape: type[T], query: Query | None = None) -> T:
        return self._decode(self._get(self._url(path, query))[1], shape)

    def pages(
        self,
        path: str,
        shape: type[T],
        query: Query | None = None,
        *,
        key: str | None = None,
        limit: int | None = None,
    ) -> list[T]:
        """A whole list, or its first `limit` items. With a `key`, it is that field of a page."""
        size = {"limit": 50} if self.site.kind == "gitea" else {"per_page": 100}
        url = self._url(path, {**(query or {}), **size})
        items: list[T] = []
        room = LARGEST_LIST
        while len(items) < MOST_ITEMS:
            response, body = self._get(url)
            if (room := room - len(body)) < 0:
                raise ForgeError(
                    f"{self.site.host} lists over {LARGEST_LIST // 10**6} MB for {path}."
                )
            if key:
                body = bytes(self._decode(body, dict[str, msgspec.Raw]).get(key, b"null"))
            page = self._decode(body, _list_of(shape)) or []
            items += page
            total = _number(response.headers.get("x-total-count")) or 0
            if not page or len(items) >= (limit or MOST_ITEMS + 1):
                return items[:limit]
            if link := response.links.get("next"):  # Only its query, so the token stays here.
                url = url.copy_with(query=link["url"].partition("?")[2].encode())
            elif len(items) < total:  # Some of Gitea's lists give no link.
                url = url.copy_set_param("page", int(url.params.get("page", 1)) + 1)
            else:
                return items
        raise ForgeError(f"{self.site.host} lists over {MOST_ITEMS:,} items for {path}.")

    def send(self, method: str, path: str, shape: type[T], body: object = None) -> T:
        with self._lock:
            gap = WRITE_GAP.get(self._url(path).host, 0)
            time.sleep(max(0, self._wrote_at + gap - time.monotonic()))
            self._wrote_at = time.monotonic()
            return self.ask(method, path, shape, body)

    def ask(self, method: str, path: str, shape: type[T], body: object = None) -> T:
        """As `send`, for a call that changes nothing."""
        with self._call(method, self._url(path), body=body) as response:
            return self._decode(_read(response) or b"null", shape)

    def log(self, path: str) -> str:
        """The end of a log of any length."""
        kept, is_cut, deadline = b"", False, time.monotonic() + _LOG_SECONDS
        with self._call("GET", self._url(path)) as response:
            for chunk in response.iter_bytes(LOG_BYTES):
                is_cut = is_cut or len(kept) + len(chunk) > LOG_BYTES
                kept = (kept + chunk)[-LOG_BYTES:]
                if time.monotonic() > deadline:
                    raise ForgeError(f"The log did not arrive in {_LOG_SECONDS} seconds.")
        text = kept.decode(errors="replace")
        text = _LOG_NOISE.sub("", text.split("\n", 1)[-1] if is_cut else text)
        # A progress bar writes over its own line.
        lines = (line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
        return ("[Earlier lines are left out.]\n" if is_cut else "") + visible_line(
            "\n".join(lines)
        )

    def limited(self) -> RateLimitError:
        """Stop calling for as long as the last answer says, or else for a minute that doubles."""
        headers = self._last_headers
        reset = _number(headers.get("x-ratelimit-reset") or headers.get("ratelimit-reset"))
        if (wait := _number(headers.get("retry-after"))) is None:
            if reset and "0" in map(headers.get, ("x-ratelimit-remaining", "ratelimit-remaining")):
                wait = reset - time.time()
            else:
                wait, self._backoff = self._backoff, self._backoff * 2
        self._retry_at = time.time() + min(max(wait, 1), 3600)
        return self._limit_error()

    @cached_property
    def _http(self) -> httpx2.Client:
        headers = {"User-Agent": f"Forkyard/{__version__}", "Accept": "application/json"}
        try:
            return httpx2.Client(
                headers=headers,
                timeout=httpx2.Timeout(60, connect=10),
                event_hooks={"response": [_drop_body_of_redirect]},
            )
        except (ImportError, OSError, ValueError, httpx2.InvalidURL) as error:
            raise ForgeError(
                f"The proxy or certificate variables cannot be used: {type(error).__name__}."
            ) from None

    def _url(self, path: str, query: Query | None = None) -> httpx2.URL:
        return httpx2.URL(f"{self.site.api}/").join(path).copy_merge_params(query or {})

    def _get(self, url: httpx2.URL) -> tuple[httpx2.Response, bytes]:
        """GitHub does not count a call whose answer is that nothing has changed."""
        with self._lock:
            kept = self._answers.get(str(url))
            headers = {"If-None-Match": kept[0].headers["etag"]} if kept else {}
            with self._call("GET", url, headers) as response:
                answer = (
                    kept if kept and response.status_code == 304 else (response, _read(response))
                )
            self._answers.pop(str(url), None)
            if "etag" in answer[0].headers:
                self._answers[str(url)] = answer
                if len(self._answers) > _KEPT_ANSWERS:
                    del self._answers[next(iter(self._answers))]
            return answer

    @contextmanager
    def _call(
        self,
        method: str,
        url: httpx2.URL,
        headers: Mapping[str, str] | None = None,
        body: object = None,
    ) -> Iterator[httpx2.Response]:
        with self._lock:
            if time.time() < self._retry_at:
                raise self._limit_error()
            request = self._http.build_request(method, url, headers=headers, json=body)
            try:
                with closing(self._signed_in(request)) as response:
                    self._last_headers = response.headers
                    if not response.is_success and response.status_code != 304:
                        raise self._refusal(response)
                    self._backoff = 60.0
                    yield response
            except httpx2.HTTPError as error:
                reason = first_line(str(error), 200) or type(error).__name__
                if isinstance(error, _UNREACHED):
                    raise OfflineError(f"Cannot reach {self.site.host}: {reason}") from None
                raise ServerFaultError(f"{self.site.host} gave no answer: {reason}") from None

    def _signed_in(self, request: httpx2.Request) -> httpx2.Response:
        refused: list[SignIn] = []
        # A variable costs nothing to read again, and a program does.
        last = [self.sign_in] if self.sign_in and not self.site.token_env else []
        for sign_in in chain(last, self._find_sign_ins()):
            if sign_in in refused:
                continue
            request.headers["Authorization"] = sign_in.header
            # A redirect to another host drops that header. It would turn a write into a GET.
            response = self._http.send(
                request, stream=True, follow_redirects=request.method == "GET"
            )
            if response.status_code != 401:
                self.sign_in = sign_in
                return response
            response.close()
            refused.append(sign_in)
        self.sign_in = None
        problem = (
            f"{self.site.host} refused the sign-in from {refused[-1].source}."
            if refused
            else f"You are not signed in to {self.site.host}."
        )
        raise SignInError(f"{problem} {how_to_sign_in(self.site)}")

    def _refusal(self, response: httpx2.Response) -> ForgeError:
        status, host, reason = response.status_code, self.site.host, _reason(response)
        if self.sign_in:  # Some servers quote the token that they did not like.
            reason = reason.replace(self.sign_in.header.partition(" ")[2], "…")
        reason = first_line(reason, 300)
        is_spent = response.headers.get("x-ratelimit-remaining") == "0"
        is_limit = is_spent or "retry-after" in response.headers or "rate limit" in reason.lower()
        if status == 429 or (status == 403 and is_limit):
            return self.limited()
        if status >= 500:
            return ServerFaultError(f"{host} has a fault of its own ({status}): {reason}")
        if status in (404, 410):
            path = response.request.url.path
            return NotFoundError(f"{host} has no {path}, or your sign-in may not see it.")
        if response.is_redirect:
            reason = "The repository has moved. Give the remote its new address."
        return RefusedError(f"{host} refused: {reason}", status)

    def _limit_error(self) -> RateLimitError:
        wait = duration(self._retry_at - time.time() + 1)
        return RateLimitError(
            f"The rate limit of {self.site.host} is reached. It ends in {wait}.", self._retry_at
        )

    def _decode(self, body: bytes, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(body, type=shape)
        except _UNREADABLE as error:
            raise ForgeError(
                f"{self.site.host} did not answer as {NAMES[self.site.kind]} does: {error}. "
                "Check its url and kind in the settings."
            ) from None


def _list_of(shape: type[T]) -> type[list[T]]:
    """Gitea may write an empty list as null."""
    return cast(type[list[T]], GenericAlias(list, shape) | None)


def _drop_body_of_redirect(response: httpx2.Response) -> None:
    """The library would read all of it, with no limit."""
    if response.has_redirect_location and isinstance(response.stream, httpx2.SyncByteStream):
        response.stream.close()
        response.stream = httpx2.ByteStream(b"")


def _read(response: httpx2.Response) -> bytes:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > LARGEST_ANSWER:
            raise ForgeError(f"{response.url.host} sent over {LARGEST_ANSWER // 10**6} MB.")
    return bytes(body)


def _reason(response: httpx2.Response) -> str:
    with suppress(*_UNREADABLE):
        said = msgspec.json.decode(_read(response), type=dict[str, Any])
        parts = (said.get(key) for key in ("message", "errors", "error_description", "error"))
        return (
            " ".join(" ".join(map(_words, filter(None, parts))).split()) or response.reason_phrase
        )
    return response.reason_phrase


def _words(value: object) -> str:
    if isinstance(value, dict):
        return _words(value.get("message") or [f"{k}: {_words(v)}" for k, v in value.items()])
    return " ".join(map(_words, value)) if isinstance(value, list) else str(value)


def _number(text: str | None) -> float | None:
    return float(text) if text and text.isdecimal() else None
