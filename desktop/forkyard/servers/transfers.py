"""Copies files to and from a server, in pieces that hold up no other request for long."""

from pathlib import Path

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.requests import Progress
from forkyard.api.transfers import PIECE_BYTES
from forkyard.runs.start.attachments import check_attachment
from forkyard.system.files import replace_file
from forkyard.system.text import byte_size


def upload(core: Client, file: Path, progress: Progress) -> Path:
    """Returns the attachment's path on the server."""
    check_attachment(file)
    there = core.call(api.transfers.place_for(file.name))
    with file.open("rb") as source:
        while piece := source.read(PIECE_BYTES):
            core.call(api.transfers.append(there, piece))
            progress(f"{byte_size(source.tell())} sent")
    return there


def download(core: Client, there: Path, file: Path, progress: Progress) -> None:
    """Move a file from its place on the server. It appears here only once it is whole."""
    partial = file.with_name(f"{file.name}.partial")
    try:
        with partial.open("wb") as target:
            while piece := core.call(api.transfers.read(there, target.tell())):
                target.write(piece)
                progress(f"{byte_size(target.tell())} received")
        replace_file(partial, file)
    finally:
        partial.unlink(missing_ok=True)
        core.call(api.transfers.discard(there))
