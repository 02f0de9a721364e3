"""A small change whose test notices one of its two lines."""

from tests.support.runs import DONE
from tests.support.scripted import rule

CHECK = "sh test.sh"
SHOP = {
    "shop.sh": 'is_free() {\n  test "$1" -eq 0\n}\nis_odd() {\n  test $(($1 % 2)) -ne 0\n}\n',
    "test.sh": ". ./shop.sh && is_free 0 && ! is_free 5 || exit 1\nis_odd 1\ntrue\n",
}
STRONGER = {"test.sh": ". ./shop.sh && is_free 0 && ! is_free 5 && is_odd 1 && ! is_odd 2\n"}
WEAK_LINE = ("shop.sh", 5)


def writing(files, match=""):
    return rule(match, *({"write": path, "content": text} for path, text in files.items()), DONE)


def evidence(yard, run):
    return yard.history(run).evidence_on(yard.now(run))


def places(found):
    return [(each.path, each.line) for each in found.unnoticed]
