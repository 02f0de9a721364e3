"""What the sandbox refused a check, in the window."""

import os
import sys

import pytest

from tests.support.clicks import click, until
from tests.support.scripted import python_backend
from tests.support.windows import says

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The sandbox needs Linux.")


def test_one_button_allows_it_and_goes_on(window, context, yard):
    os.environ["DATABASE_URL"] = "postgres://me:hunter2@db/shop"
    yard.settings(permissions="sandbox", author=python_backend("edit", "open('a.txt', 'w')"))
    run = yard.run(checks=['test -n "$DATABASE_URL"'])
    context.open_run(run.id)
    says(window, "refused it the variable DATABASE_URL")
    click(window, "Allow and go on")
    until(lambda: yard.now(run).status == "approved")
