"""Packages from conda-forge. `python -m bundle.conda PREFIX SPEC...` installs for this machine."""

import asyncio
import os
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import rattler
from rattler.package_streaming import download_and_extract

from bootstrap.commands import CACHE

_CACHE = CACHE / "build" / "conda"
# The oldest systems that Qt runs on.
_SYSTEMS = {
    "linux-64": {"__unix": "0", "__linux": "5.10", "__glibc": "2.34"},
    "osx-arm64": {"__unix": "0", "__osx": "13.0"},
    "win-64": {"__win": "10"},
}


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    licence: str
    folder: Path


def unpack(specs: Sequence[str], platform: str, without: Collection[str] = ()) -> list[Package]:
    """The packages and what they depend on, each in a folder of its own.

    Installing them would write this machine's paths into binaries, and break macOS signatures.
    """
    system = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in _SYSTEMS[platform].items()
    ]

    async def fetch() -> list[Package]:
        records = await _solve(specs, platform, system)
        wanted = [record for record in records if record.name.normalized not in without]
        return list(await asyncio.gather(*map(_unpack, wanted)))

    return asyncio.run(fetch())


def install(specs: Sequence[str], prefix: Path) -> None:
    async def link() -> None:
        records = await _solve(
            specs, str(rattler.Subdir.current()), rattler.VirtualPackage.detect()
        )
        await rattler.install(records, prefix, cache_dir=_CACHE / "installed", show_progress=False)

    asyncio.run(link())


async def _solve(
    specs: Sequence[str],
    platform: str,
    system: Sequence[rattler.GenericVirtualPackage | rattler.VirtualPackage],
) -> list[rattler.RepoDataRecord]:
    return await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=_CACHE / "index"),
        platforms=[platform, "noarch"],
        virtual_packages=system,
    )


async def _unpack(record: rattler.RepoDataRecord) -> Package:
    folder = _CACHE / record.subdir / record.file_name
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        client = rattler.Client.default_client()
        await download_and_extract(client, record.url, partial, record.sha256)
        partial.rename(folder)
    return Package(record.name.normalized, str(record.version), record.license or "", folder)


if __name__ == "__main__":
    install(sys.argv[2:], Path(sys.argv[1]))
    # One of rattler's threads may still be running Python code, which crashes a normal exit, and
    # it cannot be joined. The installer builds need no such exit: they end long after rattler.
    os._exit(0)
