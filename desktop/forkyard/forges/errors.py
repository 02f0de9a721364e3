"""Why a forge gave no answer, or said no."""

from forkyard.system.errors import ForkyardError


class ForgeError(ForkyardError):
    pass


class NoForgeError(ForgeError):
    """There is nothing to call: no remote, a folder, or a host whose kind is not known."""


class UnknownHostError(NoForgeError):
    """The user has yet to say that this site is a forge, and of which kind."""

    def __init__(self, message: str, site: str) -> None:
        super().__init__(message)
        self.site = site


class SignInError(ForgeError):
    """No token was found, or the forge refused it. The next call looks for one again."""


class OfflineError(ForgeError):
    """No usable answer. A write may have happened: look before resending."""


class ServerFaultError(OfflineError):
    """The forge was reached, and failed or gave no answer. Waiting may never fix that."""


class RateLimitError(ForgeError):
    """Until `retry_at`, in seconds since 1970, each call raises this without being sent."""

    def __init__(self, message: str, retry_at: float) -> None:
        super().__init__(message)
        self.retry_at = retry_at


class NotFoundError(ForgeError):
    """It is not there, or this sign-in may not see it."""


class RefusedError(ForgeError):
    """The forge understood and said no. The message has its reason."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class HeadMovedError(ForgeError):
    """The pull request's branch is no longer at the commit that was named."""
