"""Which hosts a set-up may reach. One on the user's own commit teaches the later ones."""

from collections.abc import Callable

from sqlalchemy import Connection

from forkyard.forks.events import SetupReached
from forkyard.forks.freeze.shared_state import is_own_branch
from forkyard.forks.records import Fork
from forkyard.hosts.access import Referee
from forkyard.hosts.git import Git
from forkyard.ledger.queries import read_events
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project
from forkyard.projects.settings import private_file, project_settings
from forkyard.settings.files import edit_file


class SetupReferee:
    """`tree` has the files that the set-up starts with. `others` decides on any new host."""

    def __init__(self, ledger: Ledger, fork: Fork, tree: str, others: Referee | None) -> None:
        self._ledger, self._fork, self._others = ledger, fork, others
        self.is_trusted = fork.is_sandboxed and _is_the_users(fork, tree)
        self._reached: set[str] = set()

    def allows(self, host: str, still_wanted: Callable[[], bool]) -> bool:
        with self._ledger.read() as db:
            if host in hosts_of_set_ups(db, self._fork.project_id):
                return True
        if self.is_trusted:
            self._reached.add(host)
            return True
        return bool(self._others and self._others.allows(host, still_wanted))

    def refused(self, host: str, why: str) -> None:
        self._reached.discard(host)  # Its name has turned out to have a private address.
        if self._others:
            self._others.refused(host, why)

    def record_hosts(self) -> None:
        for host in sorted(self._reached):
            self._ledger.append(SetupReached(host=host), self._fork.project_id)


def hosts_of_set_ups(db: Connection, project_id: str) -> list[str]:
    stored = read_events(db, subjects=[project_id], kinds=[SetupReached.kind])
    found = (each.decode() for each in stored)
    return sorted({event.host for event in found if isinstance(event, SetupReached)})


def unlisted_hosts(ledger: Ledger, project: Project) -> list[str]:
    """The hosts that set-ups have used, and that agents and checks must still ask for."""
    with ledger.read() as db:
        used = hosts_of_set_ups(db, project.id)
    return [host for host in used if host not in project_settings(project).sandbox.hosts]


def list_hosts(project: Project, hosts: list[str]) -> None:
    listed = [*project_settings(project).sandbox.hosts, *hosts]
    edit_file(private_file(project), {("sandbox", "hosts"): list(dict.fromkeys(listed))})


def _is_the_users(fork: Fork, tree: str) -> bool:
    """Whether no agent has had a hand in these files that the user has not merged."""
    git, commit = Git(fork.source), fork.source_commit
    if tree != git.tree_of(fork.dirty_commit or commit):
        return False
    if git.is_ancestor(commit, "HEAD"):
        return True
    asked = ("--format=%(refname:lstrip=2)", "--contains", commit, "refs/heads", "refs/tags")
    remote = ("--format=%(refname:lstrip=3)", "--contains", commit, "refs/remotes")
    holders = f"{git.text('for-each-ref', *asked)} {git.text('for-each-ref', *remote)}".split()
    return not all(map(is_own_branch, holders))
