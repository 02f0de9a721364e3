import pytest

from forkyard.hosts.git import Git
from forkyard.publish.description import filled, gate_report, template_in
from tests.support.repos import commit_files

TEMPLATE = """\
## Description
<!-- Say why. Write "Fixes #" and the number. -->

Fixes # (issue)

## How has this been tested?

## Checklist
- [ ] I wrote docs
"""


def test_each_part_goes_under_its_heading():
    assert filled(TEMPLATE, "CHANGE", "GATE", "#12") == (
        '## Description\n<!-- Say why. Write "Fixes #" and the number. -->\n\nCHANGE\n\n'
        "Fixes #12\n\n## How has this been tested?\n\nGATE\n\n## Checklist\n- [ ] I wrote docs"
    )
    assert filled("", "CHANGE", "GATE", "#12") == "CHANGE\n\nGATE\n\nCloses #12"
    assert filled("- [ ] Docs", "CHANGE", "GATE") == "CHANGE\n\n- [ ] Docs\n\nGATE"


@pytest.mark.parametrize(
    ("files", "found"),
    [
        ({".github/PULL_REQUEST_TEMPLATE.md": "\ufeff## One\r\n"}, "## One\n"),
        ({".gitea/pull_request_template.md": "---\nname: x\n---\nOne"}, "One"),
        ({f".gitlab/merge_request_templates/{n}.md": n for n in ("Bug", "Default")}, "Default"),
        ({f".github/PULL_REQUEST_TEMPLATE/{n}.md": n for n in ("bug", "feature")}, ""),
        ({"src/pull_request_template.md": "Not one"}, ""),
    ],
)
def test_the_template_is_found_where_forges_look(repo, files, found):
    assert template_in(Git(repo), commit_files(repo, files, "Add a template")) == found


def test_the_results_name_their_commit(yard):
    run = yard.run()
    report = gate_report(run, yard.history(run), run.commit)
    assert f"for commit {run.commit[:12]}. They do not cover later pushes." in report
