"""What every adapter does in the same way."""

import re
import time
from abc import abstractmethod
from typing import ClassVar

from forkyard.forges.addresses import Address
from forkyard.forges.client import Client
from forkyard.forges.errors import HeadMovedError, NotFoundError, RefusedError
from forkyard.forges.interface import Forge, MergeMethod, PullRequest, User

_RIGHTS_SECONDS = 300


class Adapter(Forge):
    # Where a title marks a draft: the prefix to write, and all that count.
    draft_prefix: ClassVar[str] = ""
    draft_pattern: ClassVar[re.Pattern[str]] = re.compile("(?!)")

    def __init__(self, client: Client, address: Address) -> None:
        self.client, self.address = client, address
        self._rights: dict[User, tuple[float, bool]] = {}

    def may_write(self, user: User) -> bool:
        until, answer = self._rights.get(user, (0, False))
        if user.login and time.monotonic() >= until:
            try:
                answer = self._may_write(user)
            except (NotFoundError, RefusedError):
                answer = False
            self._rights[user] = time.monotonic() + _RIGHTS_SECONDS, answer
        return answer

    def open_pull_request(
        self,
        branch: str,
        base: str,
        title: str,
        text: str,
        *,
        draft: bool = False,
        fork: Address | None = None,
    ) -> PullRequest:
        fork = None if fork == self.address else fork
        try:
            return self._open(branch, base, self._titled(title, draft), text, draft, fork)
        except RefusedError:
            if existing := self.find_pull_request(branch, base, fork):
                return existing
            raise

    def merge(self, number: int, head: str, method: MergeMethod) -> PullRequest:
        try:
            self._merge(number, head, method)
        except RefusedError as error:
            pull = self.pull_request(number)
            if pull.state == "merged":
                return pull
            if pull.head != head or re.search("head out of date|Head branch was mod", str(error)):
                raise HeadMovedError(
                    f"#{number} is no longer at {head[:10]}, so it was not merged."
                ) from None
            raise
        return self.pull_request(number)

    def _titled(self, title: str, draft: bool) -> str:
        return self.draft_prefix + self.draft_pattern.sub("", title) if draft else title

    def _new_title(self, number: int, title: str | None, draft: bool | None) -> str | None:
        """For a forge on which the title says whether it is a draft."""
        if title is None and draft is None:
            return None
        pull = self.pull_request(number)
        return self._titled(title or pull.title, pull.is_draft if draft is None else draft)

    @abstractmethod
    def _may_write(self, user: User) -> bool: ...

    @abstractmethod
    def _open(
        self, branch: str, base: str, title: str, text: str, draft: bool, fork: Address | None
    ) -> PullRequest: ...

    @abstractmethod
    def _merge(self, number: int, head: str, method: MergeMethod) -> None: ...


def given(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def web_link(site: str, url: str | None) -> str | None:
    """Whoever sets a status chooses its link, and the window may open it."""
    if url and url.startswith("/"):
        return "/".join(site.split("/")[:3]) + url
    return url if url and url.startswith(("http://", "https://")) else None
