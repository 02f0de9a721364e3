"""A real sshd on loopback, with keys, a config and a home folder of its own."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
from contextlib import suppress

import psutil

from forkyard.settings.files import edit_file
from forkyard.settings.toml_text import user_file
from tests.support.agent_homes import SYSTEM_PATH, agent_environment
from tests.support.commands import wait_for

SERVER = """\
ListenAddress 127.0.0.1:{port}
HostKey "{folder}/host_key"
AuthorizedKeysFile "{folder}/user_key.pub"
SetEnv "HOME={home}" GIT_CONFIG_NOSYSTEM=1
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
PermitUserRC no
PermitOpen 127.0.0.1:{port} {opened}
"""
# Each alias fails, or goes, its own way. The first value of an option wins.
CLIENT = """\
Host jumped
    ProxyJump box
Host stranger
    UserKnownHostsFile "{folder}/no_known_hosts"
    StrictHostKeyChecking no
Host impostor
    UserKnownHostsFile "{folder}/other_known_hosts"
Host intruder
    IdentityFile "{folder}/other_key"
Host * !intruder
    IdentityFile "{folder}/user_key"
Host *
    HostName 127.0.0.1
    Port {port}
    User {user}
    UserKnownHostsFile "{folder}/known_hosts"
    GlobalKnownHostsFile none
    IdentitiesOnly yes
    IdentityAgent none
    KexAlgorithms curve25519-sha256
"""


class Sshd:
    def __init__(self, folder, *, forwards=False):
        """It forwards to itself, and with `forwards` to any port of loopback."""
        self.folder, self.home = folder, folder / "home"
        self.home.mkdir(parents=True)
        (self.home / ".profile").write_text("echo Welcome; echo Mind the gap >&2\n")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        for key in ("host_key", "user_key", "other_key"):
            command = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key]
            subprocess.run(command, check=True)
        for name, key in (("known_hosts", "host_key"), ("other_known_hosts", "other_key")):
            public = (folder / f"{key}.pub").read_text()
            (folder / name).write_text(f"[127.0.0.1]:{self.port} {public}")
        names = {"folder": folder, "home": self.home, "port": self.port, "user": getpass.getuser()}
        more = "localhost:* 127.0.0.1:*" if forwards else ""
        (folder / "sshd_config").write_text(SERVER.format(**names, opened=more))
        (folder / "ssh_config").write_text(CLIENT.format(**names))
        self._log = folder / "sshd.log"

    def start(self):
        program = shutil.which("sshd", path=SYSTEM_PATH)
        assert program, "Install openssh-server, or run packaging/dev.py test."
        if os.getuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)  # Its service would have made this.
        self._log.write_text("")
        self._server = subprocess.Popen(
            [program, "-D", "-f", self.folder / "sshd_config", "-E", self._log], cwd=self.folder
        )
        wait_for(lambda: "listening" in self._log.read_text() or self._server.poll() is not None)
        assert self._server.poll() is None, self._log.read_text()

    def connections(self):
        """Its own processes for each connection, without the commands that they started."""
        found = []
        for child in psutil.Process(self._server.pid).children(recursive=True):
            with suppress(psutil.Error):
                if child.name().startswith("sshd"):
                    found.append(child)
        return found

    def stop(self):
        """Cut every connection and take no more. The commands there go on running."""
        if self._server.poll() is None:
            connections = self.connections()
            self._server.kill()
            self._server.wait()
            for connection in connections:
                with suppress(psutil.Error):
                    connection.kill()

    @property
    def logins(self):
        return self._log.read_text().count("Accepted publickey")

    def register(self, name="box", **values):
        """Name it in the user's settings."""
        usual = {"address": "box", "ssh_options": ["-F", str(self.folder / "ssh_config")]}
        edit_file(user_file(), {("hosts", name, k): v for k, v in (usual | values).items()})

    def install_agents(self, url, bin_dir):
        """As on a real host, only the profile puts them on the PATH."""
        variables = agent_environment(self.home, url, bin_dir)
        (self.home / ".gitconfig").unlink()
        with (self.home / ".profile").open("a") as profile:
            profile.writelines(f"export {k}={shlex.quote(v)}\n" for k, v in variables.items())
