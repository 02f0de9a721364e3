"""Images go to a backend in the message; other files go as paths on its host."""

import asyncio
import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from forkyard.backends.events import FailureKind
from forkyard.backends.failures import TurnFailedError
from forkyard.hosts.interface import Host

# Base64 makes this 5 MB, the most that every vendor takes in one image.
_IMAGE_LIMIT = 3_750_000
_INLINE_LIMIT = 20_000
_SIGNATURES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif"}


@dataclass(frozen=True)
class Image:
    media_type: str
    data: str  # Base64.


@dataclass(frozen=True)
class Message:
    text: str
    images: Sequence[Image] = ()
    paths: Sequence[str] = ()  # On the host; the text names them.


async def attach(host: Host, prompt: str, files: Sequence[Path], *, images: bool) -> Message:
    if not files:
        return Message(prompt)
    return await asyncio.to_thread(_attach, host, prompt, files, images)


def _attach(host: Host, prompt: str, files: Sequence[Path], images: bool) -> Message:
    parts, pictures, paths = [prompt], [], []
    for file in files:
        if not file.is_file():
            raise TurnFailedError(f"The attachment {file} is missing.", kind=FailureKind.OTHER)
        with file.open("rb") as stream:
            content = stream.read(_IMAGE_LIMIT + 1)
        if images and len(content) <= _IMAGE_LIMIT and (kind := _image_kind(content)):
            pictures.append(Image(f"image/{kind}", base64.b64encode(content).decode()))
            continue
        paths.append(host.put_file(file))
        parts.append(f"Attached file: {paths[-1]}")
        if text := _short_text(content):
            parts.append(f"<attached-file>\n{text}\n</attached-file>")
    return Message("\n\n".join(parts), pictures, paths)


def _image_kind(content: bytes) -> str | None:
    if content[:4] == b"RIFF" and content[8:12] == b"WEBP":
        return "webp"
    return next((kind for start, kind in _SIGNATURES.items() if content.startswith(start)), None)


def _short_text(content: bytes) -> str | None:
    try:
        return content.decode() if len(content) <= _INLINE_LIMIT and b"\0" not in content else None
    except UnicodeDecodeError:
        return None
