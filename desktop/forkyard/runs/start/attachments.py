"""Files that go with a prompt. They are kept beside the database, so never in the change."""

import secrets
import shutil
from collections.abc import Sequence
from pathlib import Path

from forkyard.backends.interface import Backend
from forkyard.runs.records import run_folder
from forkyard.system.errors import BadInputError
from forkyard.system.text import byte_size

ATTACHMENT_LIMIT = 50_000_000
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")


def check_attachment(path: Path) -> None:
    if not path.is_file():
        raise BadInputError(f"Cannot attach {path}: it is not a file.")
    if (size := path.stat().st_size) > ATTACHMENT_LIMIT:
        raise BadInputError(
            f"Cannot attach {path}: it has {byte_size(size)}, and the limit is "
            f"{byte_size(ATTACHMENT_LIMIT)}. Name its path in the prompt instead."
        )


def check_attachments(backend: Backend, attachments: Sequence[Path]) -> None:
    for path in attachments:
        check_attachment(path)
        is_image = path.suffix.lower() in IMAGE_SUFFIXES
        if not (backend.capabilities.images if is_image else backend.capabilities.files):
            raise BadInputError(
                f'The backend "{backend.id}" cannot take {"images" if is_image else "files"}. '
                f"Leave out {path.name}, or choose another author."
            )


def keep_attachments(run_id: str, attachments: Sequence[Path]) -> tuple[Path, ...]:
    kept = []
    for path in attachments:
        folder = run_folder(run_id) / "attachments" / secrets.token_hex(3)
        folder.mkdir(parents=True)
        kept.append(Path(shutil.copyfile(path, folder / path.name)))
    return tuple(kept)
