import pytest

from tests.support.scripted import python_backend

# Runs the first line of its task as a command. Told of a conflict, it keeps both sides.
AUTHOR = """
import re, subprocess, sys
whole = sys.stdin.read()
prompt = whole.split("# What to do now")[-1]
if "these conflict" in prompt:
    command = r"git grep -l '^<<<<<<<' | xargs sed -i '/^[<=>]\\{7\\}/d'"
elif "fails on top of it" in prompt:
    command = "rm -f bad"
else:
    command = (re.findall("^do: (.*)", prompt, re.M) or re.findall("^do: (.*)", whole, re.M))[-1]
subprocess.run(command, shell=True, check=True)
print("Did what was asked.")
"""


@pytest.fixture
def do(yard):
    """`do(command)` gives the approved run whose author ran that shell command."""
    python_backend("shell", AUTHOR)

    def do(command, **asked):
        run = yard.run(f"do: {command}", author="shell", **asked)
        assert run.status in ("approved", "merged"), run
        return run

    return do


@pytest.fixture
def counted(tmp_path):
    """`counted(name)` is a command that counts its runs, and `counted.of(name)` the count."""

    def counted(name):
        return f"echo >>{tmp_path / name}"

    counted.of = lambda name: len((tmp_path / name).read_text())
    return counted
