"""Whether a test can fail by anything but a crash. In doubt it can."""

import re

_ASSERTION = re.compile(
    r"""(?i:assert|should|refute|must_) | \b(?:raise|throw|panic|require\.|expect\b)
      | (?i:expect|verif|check|ensure|require|raises|throws|warns|snapshot|fail|unwrap|wait|until)
        \w{0,99}+!?\(
      | \?; | ^[ \t]*(?:\[\[?|test|grep|diff|cmp)[ ]                        # Rust, shell
      | \b\w{0,2}t\.(?!(?:end|plan|test|pass|comment|log|Logf?|Run|Parallel|Helper)\b)\w+[.(]
      | \w(?<!function)\((?:[^()]*,[ ]*)?\w?t[,)]    # The test's handle, given to a helper""",
    re.VERBOSE | re.MULTILINE,
)
_WORDS = re.compile(
    r"""(?m)^[ \t]*(?:#(?!\[)|//).*|(?s:\"{3}.*?\"{3})|(?<!\\)(["'])(?:\\.|(?!\1).)*+\1"""
)
_HELPER = re.compile(
    r"(?m)^[ \t]*(?:\w+ )*(?:def|func|function|fn|fun|void) +(?:\(.*?\) *)?(\w+)"
    r"|^(?:const|let|var) +(\w+) *= *(?:async )?(?:function|\(.*=>)"
)


def helpers_in(text: str) -> set[str]:
    """The functions of a test file that hold an assertion."""
    found = list(_HELPER.finditer(text))
    ends = [*(match.start() for match in found[1:]), len(text)]
    return {
        match[1] or match[2]
        for match, end in zip(found, ends, strict=False)
        if _ASSERTION.search(_WORDS.sub("", text[match.end() : end]))
    }


def asserts(body: str, helpers: set[str]) -> bool:
    if any(body.count(quotes) % 2 for quotes in ('"""', "'''", "`")):
        return True  # A long string hid where the test ends.
    code = _WORDS.sub("", body)
    return bool(_ASSERTION.search(code) or helpers.intersection(re.findall(r"\b(\w+)\(", code)))
