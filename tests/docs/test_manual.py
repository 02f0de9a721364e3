"""The manual keeps up with the product."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

from forkyard.cli.main import forkyard

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture
def references(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "packaging")
    return importlib.import_module("references")


def text(page):
    return page.read_text(encoding="utf-8")


def links():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text(page)):
            yield (page.parent / target).resolve() if target else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_the_references_are_current(references):
    for page, wanted in references.pages().items():
        assert text(page) == wanted, "Run packaging/references.py"


def test_every_option_in_an_example_exists(references):
    commands = [forkyard, *dict(references.commands(forkyard)).values()]
    known = {name for each in commands for p in each.params for name in p.opts + p.secondary_opts}
    examples = [line for page in PAGES for line in re.findall(r"\bforkyard [^`\n]*", text(page))]
    assert set(re.findall(r"(?<![\w-])--\w[\w-]*", " ".join(examples))) <= known | {"--help"}


def test_every_link_leads_somewhere():
    assert [path for path, _ in links() if not path.exists()] == []
    assert [(path, name) for path, name in links() if name and name not in anchors(path)] == []


def test_every_page_and_picture_is_linked():
    files = {each.resolve() for each in [*PAGES[1:], *ROOT.glob("docs/images/*")]}
    assert files <= {path for path, _ in links()}


def test_the_scripts_that_make_the_pictures_load():
    subprocess.run([sys.executable, "-c", "import animation"], cwd=ROOT / "packaging", check=True)
