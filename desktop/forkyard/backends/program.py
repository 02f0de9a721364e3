"""An agent program as the settings name it, and how to find out whether it is ready."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from forkyard.backends.interface import Readiness
from forkyard.hosts.interface import Completed, Host, HostLostError
from forkyard.system.environment import command_environment
from forkyard.system.errors import ForkyardError, explain
from forkyard.system.files import decode_text
from forkyard.system.text import first_line

PROBE_SECONDS = 30
_VERSION = re.compile(r"(?<!\d)\d+(?:\.\d+)+")


@dataclass(frozen=True)
class Product:
    """What Forkyard knows of a vendor's program."""

    tested: str
    package: str
    sign_in: str

    @property
    def install(self) -> str:
        return f"npm install -g {self.package}"


@dataclass(frozen=True)
class Program:
    id: str
    command: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    model: str | None = None
    product: Product | None = None

    @property
    def install_advice(self) -> str:
        setting = f"backends.{self.id}.command in your settings"
        if self.product:
            return f"Install it with `{self.product.install}`, or give its path as {setting}."
        return f"Install {self.command[0]}, or correct {setting}."

    @property
    def sign_in_advice(self) -> str:
        how = self.product.sign_in if self.product else f"Sign in to {self.id} in a terminal."
        return f"{self.id} is not signed in, or its key was refused. {how}"

    def run(self, host: Host, *arguments: str) -> Completed:
        # Not in this process's folder: a project there could configure the program.
        return host.run([*self.command, *arguments], cwd="/", env=self.env, timeout=PROBE_SECONDS)

    def own_file(self, host: Host, variable: str, usual: str, name: str) -> bytes:
        """A file in the folder that `variable` names, else in `usual` under the home folder."""
        if not host.shares_files:
            script = f'cat "${{{variable}:-$HOME/{usual}}}/{name}"'
            return enquire(host, ["sh", "-c", script], "/", self.env)
        chosen = self.env.get(variable) or command_environment().get(variable)
        with suppress(OSError, UnicodeError):
            path = Path(chosen or Path.home() / usual, name).expanduser()
            return decode_text(path.read_bytes()).encode()
        return b""

    def probe(self, host: Host, signed_in: Callable[[], bool | None] = lambda: None) -> Readiness:
        if not (path := host.which(self.command[0])):
            return Readiness(self.id, None, advice=self.install_advice)
        if not self.product:
            # An unknown program may take --version for a prompt, and start work.
            return Readiness(self.id, path)
        try:
            reported = self.run(host, "--version")
            if reported.exit_code != 0:
                words = first_line((reported.stderr or reported.stdout).decode(errors="replace"))
                advice = f"{path} does not start: {words}. {self.install_advice}"
                return Readiness(self.id, None, advice=advice)
            signed = signed_in()
        except HostLostError:
            raise
        except TimeoutError as error:
            return Readiness(self.id, path, advice=str(error))
        except (OSError, ForkyardError) as error:
            return Readiness(self.id, None, advice=f"{explain(error)}. {self.install_advice}")
        found = _VERSION.search(reported.stdout.decode(errors="replace"))
        version = found[0] if found else None
        advice_parts = [self.product.sign_in] if signed is False else []
        if version and _numbers(version) < _numbers(self.product.tested):
            advice_parts.append(
                f"Version {version} is older than {self.product.tested}, which Forkyard was "
                f"tested with. Upgrade with `{self.product.install}`."
            )
        return Readiness(self.id, path, version, signed, " ".join(advice_parts))


def enquire(
    host: Host, argv: Sequence[str], cwd: str, env: Mapping[str, str], stdin: bytes = b""
) -> bytes:
    """A command's output, or nothing if it fails: for facts that a turn can do without."""
    try:
        return host.run(argv, cwd=cwd, env=env, stdin=stdin, timeout=PROBE_SECONDS).stdout
    except HostLostError:
        raise
    except (OSError, ForkyardError):
        return b""


def _numbers(version: str) -> list[int]:
    return [int(part[:9]) for part in version.split(".")]
