"""A server: how ssh runs a command of Forkyard there, and the list of saved ones."""

import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass

from forkyard import __version__
from forkyard.servers.commands import ENTRY, how_to_install, packed
from forkyard.settings.files import edit_file, user_settings
from forkyard.settings.schema import DESTINATION, ServerSettings
from forkyard.settings.toml_text import user_file
from forkyard.system.environment import caller_environment
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.text import first_line

SSH_FAILED = 255
# The first value of an option wins, so the order is: a caller's, ssh_options, these, ssh's config.
_USUAL = (
    *("ConnectTimeout=8", "ServerAliveInterval=5", "ServerAliveCountMax=4"),
    # Work there outlives the link, so it must not come to rely on what the link brings.
    *("ForwardAgent=no", "ForwardX11=no"),
    "ControlMaster=no",  # Use the user's open connection, but never be one that others rely on.
)
# The shell that sshd starts has a bare PATH. It need not be POSIX, so this is one line, for sh.
_FIND_AND_RUN = (
    "p=$(PATH=$PATH:$HOME/.local/bin:/usr/local/bin:/Applications/Forkyard.app/Contents/MacOS; "
    'command -v "$0" || { PATH=$("${SHELL:-sh}" -lc "echo; printenv PATH" </dev/null 2>/dev/null '
    '| tail -n 1); command -v "$0"; }) || '
    '{ echo "Error: $1 has no Forkyard. $2 $3" >&2; exit 1; }; '
    'v=$("$p" --version </dev/null) || exit; v=${v##* }; '
    '[ "$v" = "$4" ] || { echo "Error: $1 has Forkyard $v. $2" >&2; exit 1; }; '
    f'exec "$p" {ENTRY} "$5"'
)
_ELSEWHERE = "If it is installed already, give its path in the setting servers.NAME.program."


class LinkError(ForkyardError):
    """The server cannot be reached, or has no Forkyard that will do."""


@dataclass(frozen=True)
class Server:
    name: str
    settings: ServerSettings

    def command(self, arguments: Sequence[str], *flags: str, forwards: bool = False) -> list[str]:
        """The argv, here, of `forkyard ARGUMENTS` there. `flags` are for ssh."""
        if not (ssh := shutil.which("ssh", path=caller_environment().get("PATH"))):
            raise BadInputError("Another machine needs `ssh` on this one. Install OpenSSH.")
        # The forwardings in ssh's config belong to the user's own logins.
        usual = (*_USUAL, f"ClearAllForwardings={'no' if forwards else 'yes'}")
        options = ["-oRemoteCommand=none", *flags, *self.settings.ssh_options]
        options += [f"-o{option}" for option in usual]
        return [ssh, *options, "--", self.name, self._line(packed(arguments))]

    def in_terminal(self, arguments: Sequence[str]) -> list[str]:
        return self.command(arguments, "-tt", "-oEscapeChar=none", "-oLogLevel=ERROR")

    def refusal(self, status: int | None, said: bytes) -> LinkError:
        """Why no Forkyard answered there, from how ssh ended and what it printed."""
        from forkyard.hosts.remote.ssh import Ssh

        if status in (SSH_FAILED, None):
            ssh = Ssh(self.name, self.name, tuple(self.settings.ssh_options))
            return LinkError(str(ssh.refused(said)))
        last = first_line(said.decode(errors="replace").strip().rpartition("\n")[2], 600)
        if last.startswith("Error: "):
            return LinkError(last.removeprefix("Error: "))
        return LinkError(f"Forkyard did not start on {self.name} (exit status {status}). {last}")

    def _line(self, word: str) -> str:
        program = self.settings.program
        if self.settings.windows:
            return f'"{program}" {ENTRY} {word}' if " " in program else f"{program} {ENTRY} {word}"
        program = re.sub(r"^~/", "./", program)  # ssh starts in the home folder.
        words = (self.name, how_to_install(__version__), _ELSEWHERE, __version__, word)
        return shlex.join(["exec", "sh", "-c", _FIND_AND_RUN, program, *words])


def server_named(name: str) -> Server:
    """It need not be saved: any destination of ssh will do."""
    if not re.fullmatch(DESTINATION, name):
        raise BadInputError(
            f'Name a machine by an alias of ssh or by user@host, not "{first_line(name, 80)}". '
            "A port or a key goes in ssh's config."
        )
    return Server(name, user_settings().servers.get(name, ServerSettings()))


def saved_names() -> list[str]:
    return list(user_settings().servers)


def save(name: str) -> None:
    if name not in saved_names():
        edit_file(user_file(), {("servers", name): {}})
