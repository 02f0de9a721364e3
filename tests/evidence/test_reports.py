"""JUnit, LCOV and Cobertura files, as checks write them."""

import pytest

from forkyard.evidence.coverage import file_named
from forkyard.runs.checks.reports import REPORT_LIMIT, ReportError, failed_tests, lines_in
from forkyard.settings.schema import Check
from tests.support.runs import DONE, EDIT
from tests.support.scripted import rule

JUNIT = """<testsuites><testsuite><testcase classname="shop" name="passes"/>
<testcase name="skips"><skipped/></testcase>
<testcase classname="shop" name="süms"><failure/></testcase>
<testsuite><testcase name="inner"><error/></testcase></testsuite></testsuite></testsuites>"""
LCOV = "TN:\nSF:src/é.js\nFN:1,f\nDA:1,2,sum\nDA:2,0\nBRDA:1,0,a, b,-\nend_of_record\n"
COBERTURA = """<coverage><sources><source>/fork/src</source></sources><packages><package><classes>
<class filename="é.js"><lines><line number="1" hits="2"/><line number="2" hits="0"/></lines></class>
</classes></package></packages></coverage>"""


def saved_forms(text):
    return text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16")


def test_failed_tests_are_named():
    for content in saved_forms(JUNIT):
        assert failed_tests(content) == ["shop.süms", "inner"]


@pytest.mark.parametrize("text", [LCOV, COBERTURA], ids=["lcov", "cobertura"])
def test_coverage_says_which_lines_ran(text):
    for content in saved_forms(text):
        [(names, lines)] = lines_in(content)
        assert lines == {1: True, 2: False}
        assert file_named(names, "/fork", "out/report", {"src/é.js", "é.js"}) == "src/é.js"


def test_a_reports_names_lead_to_the_projects_files():
    files = {"web/src/a.js", "src/a.js", "pkg/a.go", "index.js"}
    assert file_named(["src/a.js"], "/fork", "web/coverage/lcov.info", files) == "web/src/a.js"
    assert file_named([r"C:\fork\src\a.js"], r"C:\fork", "lcov.info", files) == "src/a.js"
    assert file_named(["example.com/shop/pkg/a.go"], "/fork", "cover.xml", files) == "pkg/a.go"
    assert not file_named(["/usr/lib/index.js", "node_modules/x/index.js"], "/fork", "r", files)


@pytest.mark.parametrize("read", [failed_tests, lines_in])
@pytest.mark.parametrize(
    "content", [b"", b"<html/>", b"\xff\0", b"SF:a\nDA:x\nend_of_record", JUNIT.encode()[:90]]
)
def test_another_kind_of_file_is_refused(read, content):
    with pytest.raises(ReportError):
        read(content)


@pytest.mark.parametrize("path", ["/etc/passwd", "../a", "C:\\a", ".", ".git/config"])
def test_a_report_is_a_file_in_the_project(path):
    with pytest.raises(ValueError, match="a file in the project"):
        Check(name="test", cmd="true", report=path)


def test_the_author_is_told_the_failed_tests(yard):
    yard.settings(evidence={"seconds": 0})
    mend = rule("Failed tests:\n- shop.süms\n- inner", {"write": "mended", "content": ""}, DONE)
    yard.author(mend, rule("", EDIT, {"write": "junit", "content": JUNIT}, DONE))
    check = Check(name="test", cmd="cp junit out.xml; test -e mended", report="out.xml")
    assert yard.run(checks=[check]).status == "approved"


def test_a_report_that_cannot_be_used_is_a_note(yard):
    yard.settings(evidence={"seconds": 0})
    commands = {
        "full": f"(printf '<testsuite/>'; yes '' | head -c {REPORT_LIMIT - 12}) > full",
        "large": f"head -c {REPORT_LIMIT + 1} /dev/zero > large",
        "link": "ln -s full link",
        "pipe": "mkfifo pipe",
        "stale": "true",
    }
    planted = {"write": "stale", "content": JUNIT}
    yard.author(rule("", {"write": ".gitignore", "content": "\n".join(commands)}, planted, DONE))
    run = yard.run(checks=[Check(name=n, cmd=cmd, report=n) for n, cmd in commands.items()])
    said = [text.partition("should write ")[2] for text in yard.history(run).warnings]
    assert run.status == "approved" and said == [
        "large, but it is over the limit of 20.0 MB.",
        *(f"{name}, but there is no such plain file." for name in ("link", "pipe", "stale")),
    ]
