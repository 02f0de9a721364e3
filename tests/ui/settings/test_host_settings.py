"""The Test connection button, against a real sshd."""

from forkyard.settings.files import user_settings
from tests.hosts.remote.conftest import sshd  # noqa: F401
from tests.support.clicks import click
from tests.support.windows import says
from tests.ui.settings.test_settings import enter, opened, turn_to


def test_the_button_tries_what_is_typed_before_it_is_saved(sshd, context):  # noqa: F811
    dialog = opened(context)
    turn_to(dialog, "Hosts")
    enter(dialog, "Address", "intruder")
    click(dialog, "Test connection")
    says(dialog, "box refused your SSH key")
    enter(dialog, "Address", "jumped")
    click(dialog, "Test connection")
    says(dialog, f"Connected. Forks go in {sshd.home}/forkyard.")
    assert user_settings().hosts["box"].address == "box"
