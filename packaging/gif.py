"""Joins pictures into a GIF: `gif.py FOLDER OUTPUT`. It runs where the build tools' Pillow is.

Each picture in FOLDER is named NUMBER-MILLISECONDS.png, for its place and its time on screen.
"""

import sys
from pathlib import Path

from PIL import Image, ImageChops

FEW_PIXELS = 120  # A clock that ticks, or a caret that blinks.


def main(folder: Path, output: Path) -> None:
    frames: list[Image.Image] = []
    durations: list[int] = []
    for path in sorted(folder.glob("*.png")):
        frame, duration = Image.open(path).convert("RGB"), int(path.stem.partition("-")[2])
        if frames and _changed_pixels(frames[-1], frame) < FEW_PIXELS:
            durations[-1] = max(durations[-1], duration)
        else:
            frames.append(frame)
            durations.append(duration)
    # With one palette, a frame stores only the pixels that changed.
    sheet, (width, height) = _stacked(frames).quantize(255), frames[0].size
    first, *rest = (sheet.crop((0, y, width, y + height)) for y in range(0, sheet.height, height))
    first.save(output, save_all=True, append_images=rest, duration=durations, loop=0, optimize=True)


def _changed_pixels(before: Image.Image, after: Image.Image) -> int:
    return sum(ImageChops.difference(before, after).convert("L").histogram()[1:])


def _stacked(frames: list[Image.Image]) -> Image.Image:
    width, height = frames[0].size
    sheet = Image.new("RGB", (width, height * len(frames)))
    for number, frame in enumerate(frames):
        sheet.paste(frame, (0, height * number))
    return sheet


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
