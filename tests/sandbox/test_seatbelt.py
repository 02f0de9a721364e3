"""The macOS profile, judged without a Mac. That proves its rules on paths, and no more."""

import itertools
import os
import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forkyard.hosts.access import OWN_PORT_VARIABLE
from forkyard.hosts.sandbox.evidence import Output
from forkyard.hosts.sandbox.launch import Launch, in_seatbelt
from forkyard.hosts.sandbox.seatbelt import Rule, path_rules
from forkyard.hosts.sandbox.view import Access, View
from tests.support.repos import make_repo

READ, WRITES = "file-read-data", ("file-write-data", "file-write-create", "file-write-unlink")
SOCKETS = ("network-bind", "network-inbound", "network-outbound")


def allows(rules, operation, path):
    """A matching rule that names the operation wins, then the last wildcard, then the default."""
    matches = {
        "subpath": Path(path).is_relative_to,
        "literal": str(path).__eq__,
        "regex": lambda pattern: re.search(pattern, str(path)),
    }
    matching = [rule for rule in rules if matches[rule.match](rule.path)]
    named = [rule for rule in matching if rule.operation == operation]
    wide = [
        r for r in matching if r.operation[-1] == "*" and operation.startswith(r.operation[:-1])
    ]
    return (named or wide or [Rule(False, "default", "", "")])[-1].allows


# Measured with sandbox-exec: pull requests 697 of nolabs-ai/nono and 20 of GreyhavenHQ/greywall.
@pytest.mark.parametrize(
    ("folder", "file", "is_readable"),
    [
        ((False, READ), (True, "file-read*"), False),
        ((False, READ), (True, READ), True),
        ((True, READ), (False, "file-read*"), True),
        ((True, READ), (False, READ), False),
    ],
)
def test_the_evaluator_gives_what_was_measured_on_a_mac(folder, file, is_readable):
    rules = [Rule(*folder, "subpath", "/a"), Rule(*file, "literal", "/a/b")]
    assert allows(rules, READ, "/a/b") == is_readable


PATHS = [Path("/", *p) for n in range(1, 4) for p in itertools.product(("a", "ab"), repeat=n)]


@given(st.dictionaries(st.sampled_from(PATHS), st.sampled_from(Access)), st.sampled_from(PATHS))
def test_the_profile_agrees_with_the_view_on_every_path(paths, cwd):
    view = View(paths)
    rules = list(path_rules(view, cwd))
    closed = [path for path, access in paths.items() if access != Access.WRITE]
    for path in (*PATHS, *(path / "file" for path in PATHS)):
        access = paths.get(path, view.access_above(path))
        assert allows(rules, READ, path) == (access != Access.HIDDEN or path in cwd.parents)
        assert allows(rules, "file-read-xattr", path) == (access != Access.HIDDEN)
        assert allows(rules, "file-read-metadata", path)
        for operation in SOCKETS:
            assert allows(rules, operation, path) == (access == Access.WRITE)
        # A rename would take what is closed out from under its rule.
        holds_closed = any(path in each.parents for each in closed)
        for operation in WRITES:
            if not holds_closed or view.access_above(path) == Access.WRITE:
                expected = access == Access.WRITE and not holds_closed
                assert allows(rules, operation, path) == expected, (operation, path)


def launched(stack, tmp_path, view=None, environment=None, **options):
    launch = Launch(view or View(), environment or {}, tmp_path, **options)
    command, environment = in_seatbelt(launch, ["true"], str(tmp_path), stack)
    return command[2], environment


def test_a_name_stays_a_name_in_the_profile():
    rule = Rule(True, "network-bind", "subpath", '/a ")) \\é')
    assert str(rule) == r'(allow network-bind (local unix-socket (subpath "/a \")) \\é")))'


def test_only_known_ports_are_open_and_the_keychain_never_is(tmp_path):
    with ExitStack() as stack:
        profile, environment = launched(stack, tmp_path, None, {OWN_PORT_VARIABLE: "7"}, port=8)
        wide, _ = launched(stack, tmp_path, all_ports=True, reads_preferences=True)
    ports = re.findall(r'remote ip "localhost:(.*)"', profile)
    assert sorted(ports) == sorted([environment["https_proxy"].rpartition(":")[2], "7", "8"])
    assert re.findall(r'remote ip "(.*)"', wide) == ["localhost:*"]
    assert "cfprefsd" in wide and "cfprefsd" not in profile and "ecurity" not in wide


@pytest.mark.parametrize(
    ("output", "is_refusal"),
    [
        ("Error: connect EPERM 127.0.0.1:50123", True),
        ("dial tcp 127.0.0.1:50123: connect: operation not permitted", True),
        ("    sock.connect(sa)\nPermissionError: [Errno 1] Operation not permitted", True),
        ("chown: a.txt: Operation not permitted", False),
    ],
)
def test_a_refused_connection_is_known_by_its_words(output, is_refusal):
    assert Output(output).may_not_connect == is_refusal


def test_each_command_has_a_short_temporary_folder_of_its_own(tmp_path):
    with ExitStack() as stack:
        (_, first), (_, second) = (launched(stack, tmp_path, view := View()) for _ in range(2))
        folder = second["TMPDIR"]
        assert first["TMPDIR"] != folder and len(folder) < 30
        for name in ("CLAUDE_CODE_TMPDIR", "TMPPREFIX", "xcrun_db"):
            assert allows(list(path_rules(view, tmp_path)), WRITES[0], second[name])
    assert not os.path.exists(folder)


def test_git_finds_the_forks_own_folder(tmp_path):
    work, own = make_repo(tmp_path / "my work"), tmp_path / "own git"
    shutil.copytree(work / ".git", own)
    (link := tmp_path / "link").write_text(f"gitdir: {own}\n")
    (work / "inner").mkdir()
    with ExitStack() as stack:
        view = View(covers={work / ".git": link})
        _, environment = launched(stack, tmp_path, view, dict(os.environ))
        asking = ["git", "rev-parse", "--absolute-git-dir"]
        found = subprocess.check_output(asking, cwd=work / "inner", env=environment, text=True)
    assert found == f"{own}\n"
