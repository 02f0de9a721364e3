import pytest

from forkyard.projects.settings import (
    UntrustedError,
    private_file,
    project_settings,
    repository_file,
    trust,
    trusted_settings,
)
from forkyard.settings.files import edit_file, usable_settings, user_settings
from forkyard.settings.schema import ScheduleSettings
from forkyard.settings.toml_text import user_file
from forkyard.system.errors import BadInputError

SAMPLE = """\
# Mine.
author = "claude"  # The usual one.
allowed_paths = ['src\\é']

[[checks]]
name = "test"
cmd = '''
pytest
-q'''
"""
CHECK = '[[checks]]\nname = "test"\ncmd = "{}"\n'


def test_the_private_file_wins_over_the_repositorys_which_wins_over_the_users(project):
    user_file().write_text("attempts = 3\nauthor = 'a'\nreviewer = 'a'\n[fork]\nsetup = 'mine'")
    repository_file(project).write_text("author = 'b'\nreviewer = 'b'\n[fork]\ncopy = ['.env']")
    edit_file(private_file(project), {("reviewer",): "c"})
    found = project_settings(project)
    assert (found.attempts, found.author, found.reviewer) == (3, "b", "c")
    assert (found.fork.setup, found.fork.copied) == ("mine", [".env"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_encodings_and_line_ends_give_the_same_settings(encoding, line_end):
    user_file().write_bytes(SAMPLE.encode())
    plain = user_settings()
    user_file().write_bytes(SAMPLE.replace("\n", line_end).encode(encoding))
    assert user_settings() == plain and plain.checks[0].cmd == "pytest\n-q"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"autor = 'x'", 'unknown key "autor". The nearest valid one is "author"'),
        (b"[fork]\ncpy = []", '"fork.cpy". The nearest valid one is "copy"'),
        (b"[[checks]]\nname = 'a'\ncommand = 'b'", r'"checks\[1\].command".*"cmd"'),
        (b"[backends.x]\nknd = 'acp'", '"backends.x.knd".*"kind"'),
        (b"permissions = 'autoo'", 'the nearest is "auto"'),
        (b"attempts = '2'", "'2' for \"attempts\""),
        (b"budget_usd = nan", "budget_usd"),
        (b"[handoff]\nat_percent = 101", "handoff.at_percent.*100"),
        (b"fork = 3", "should be a table"),
        (b"author = ", "not valid TOML"),
        (b"a = " + b"[" * 5000, "not valid TOML"),
        (b'model = "C:\\Users\\me"', "Windows path in 'single quotes'"),
        (b"model = 'caf\xe9'", "not UTF-8"),
        (b"#" * 2**20 + b"\n", "limit of 1 MB"),
        (b"".join(b"schedules.s%d = {project='/a', label='a'}\n" % n for n in range(101)), "100"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_names_the_file_and_the_cause(content, cause):
    user_file().write_bytes(content)
    with pytest.raises(BadInputError, match=cause) as raised:
        user_settings()
    assert str(user_file()) in str(raised.value)


@pytest.mark.parametrize(
    ("content", "theme"),
    [
        ("[window]\r\ntheme = 'dark'".encode("utf-16"), "dark"),
        ("window.theme = 'dark'".encode("utf-16-le"), "dark"),
        (b"window.theme = 'light'", "light"),
        (b"window.theme = 'pink'", "system"),
        (b"window = 3", "system"),
        (b"[window", "system"),
    ],
)
def test_the_theme_is_read_from_any_file_that_has_one(content, theme):
    user_file().write_bytes(content)
    assert usable_settings().window.theme == theme


def test_a_windows_path_whose_backslashes_happen_to_be_escapes_is_refused():
    user_file().write_text('[backends.x]\ncommand = ["C:\\tools\\bin\\new.exe"]')
    with pytest.raises(BadInputError, match="Windows path in 'single quotes'"):
        user_settings()


def test_an_edit_keeps_comments_and_links_and_never_writes_a_bad_value(tmp_path):
    dotfile = tmp_path / "dotfile"
    dotfile.write_text(SAMPLE, encoding="utf-8")
    user_file().symlink_to(dotfile)
    edit_file(user_file(), {("author",): "codex"})
    with pytest.raises(BadInputError, match="attempts"):
        edit_file(user_file(), {("attempts",): 0})
    assert dotfile.read_text(encoding="utf-8") == SAMPLE.replace("claude", "codex")


@pytest.mark.parametrize(
    "content", ["max_parallel = 9", "permissions = 'auto'", "[backends.claude]\ncommand = ['x']"]
)
def test_a_repository_cannot_set_what_is_the_users_alone(project, content):
    repository_file(project).write_text(content)
    with pytest.raises(BadInputError, match="only in your own"):
        project_settings(project)


@pytest.mark.parametrize(
    "changed", [CHECK.format("other"), CHECK.format("make") + "[fork]\nsetup = 'other'"]
)
def test_trust_holds_until_the_commands_change(ledger, project, changed):
    repository_file(project).write_text(CHECK.format("make"))
    with pytest.raises(UntrustedError) as raised:
        trusted_settings(ledger, project)
    trust(ledger, project, raised.value.commands)
    repository_file(project).write_text("attempts = 5\n" + CHECK.format("make"))
    assert trusted_settings(ledger, project).attempts == 5
    repository_file(project).write_text(changed)
    with pytest.raises(UntrustedError, match="other"):
        trusted_settings(ledger, project)


def test_a_pasted_label_has_plain_spaces():
    schedule = ScheduleSettings(project="/shop", label="for\xa0agents ")
    assert schedule.label == "for agents"
