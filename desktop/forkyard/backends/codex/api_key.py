"""The API key in the environment, which `codex app-server` ignores."""

import re

from forkyard.backends.program import Program, enquire
from forkyard.hosts.interface import Host
from forkyard.system.environment import command_environment

# With this, a sign-in lasts as long as the process and is written nowhere.
EPHEMERAL = ("-c", "cli_auth_credentials_store=ephemeral")
_VARIABLES = ("CODEX_API_KEY", "OPENAI_API_KEY")
_OTHER_SIGN_IN = re.compile(
    rb"""(?m)^[ \t]*(cli_auth_credentials_store\s*=\s*["'](keyring|auto)"""
    rb"""|forced_login_method\s*=\s*["']chatgpt)"""
)


def unused_key(program: Program, host: Host) -> str | None:
    """For a Codex that found no account. Blocks.

    None if the user may have a sign-in that is out of its reach, as a locked keyring is: the key
    would bill another account.
    """
    sign_in, config = (
        program.own_file(host, "CODEX_HOME", ".codex", name)
        for name in ("auth.json", "config.toml")
    )
    if sign_in or _OTHER_SIGN_IN.search(config):
        return None
    if host.shares_files:
        environment = command_environment() | dict(program.env)
        keys = [environment.get(name, "") for name in _VARIABLES]
    else:
        script = "".join(f'echo "${name}";' for name in _VARIABLES)
        keys = (
            enquire(host, ["sh", "-c", script], "/", program.env).decode(errors="replace").split()
        )
    return next(filter(None, map(str.strip, keys)), None)
