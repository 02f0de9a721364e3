import os
from types import SimpleNamespace

import pytest

from forkyard.system import files


def test_on_windows_a_file_that_is_open_for_a_moment_is_still_replaced(tmp_path, monkeypatch):
    refusals, replace = [PermissionError()] * 2, os.replace

    def reluctantly(path, to):
        if refusals:
            raise refusals.pop()
        replace(path, to)

    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(files, "_PAUSES", (0, 0, 0))
    monkeypatch.setattr(os, "replace", reluctantly)
    files.write_atomically(tmp_path / "file", b"new")
    refusals += [PermissionError()] * 4
    with pytest.raises(PermissionError):
        files.write_atomically(tmp_path / "file", b"newer")
    assert (tmp_path / "file").read_bytes() == b"new"
