"""What every command may read: the system, what is on the PATH, and the usual toolchains."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

SYSTEM = tuple(
    map(
        Path,
        (
            *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys"),
            *("/nix/store", "/run/current-system", "/gnu/store", "/snap", "/var/cache/fontconfig"),
            *("/home/linuxbrew", "/System", "/Library", "/Applications", "/private/var/db"),
        ),
    )
)
# Root could read these.
SYSTEM_SECRETS = tuple(
    Path("/etc", name)
    for name in ("shadow", "shadow-", "gshadow", "gshadow-", "ssh", "ssl/private", "kubernetes")
)
_IN_HOME = (
    *(".rustup", ".cargo/bin", ".nvm", ".pyenv", ".rbenv", ".rvm", ".asdf", ".volta", ".ghcup"),
    *(".sdkman/candidates", ".bun/bin", ".deno/bin", ".dotnet/tools", "go/bin", ".tool-versions"),
    *(".local/share/uv/python", ".local/share/mise", ".local/share/fnm", ".config/mise"),
    *(".cache/ms-playwright", ".nix-profile"),
)
_NAMING = re.compile(
    r"(JAVA|RUSTUP|VOLTA|ANDROID|CUDA)_HOME|GOROOT|(PYENV|RBENV|DOTNET)_ROOT|NVM_DIR"
    r"|\w*(CA_BUNDLE|CA_CERTS|CAINFO|CERT_FILE|CERT_DIR|_CERT)|npm_config_cafile"
)
_BESIDE_BIN = ("lib", "lib64", "libexec", "include", "pyvenv.cfg", "conda-meta", "ssl")


def toolchains(environment: Mapping[str, str], home: Path) -> list[Path]:
    named = (Path(value) for name, value in environment.items() if _NAMING.fullmatch(name))
    return [
        *(home / name for name in _IN_HOME),
        *(path for path in named if path.is_absolute()),
        *_on_path(environment.get("PATH", "")),
    ]


@lru_cache(64)
def installation(program: Path) -> frozenset[Path]:
    """A program, and what it was installed with. It follows links, and a script's interpreter."""
    found = {program}
    for path in (program, Path(os.path.realpath(program))):
        if path.parent.name in ("bin", ".bin") or "node_modules" in path.parts:
            found.update(_around(path.parent))
    with suppress(OSError), program.open("rb") as file:
        if script := re.match(rb"#! ?(/\S+)", file.read(256)):
            interpreter = Path(os.fsdecode(script[1]))
            found |= installation(interpreter) if interpreter != program else set()
    return frozenset(found)


@lru_cache(8)
def _on_path(path: str) -> frozenset[Path]:
    found: set[Path] = set()
    for folder in map(Path, filter(os.path.isabs, path.split(os.pathsep))):
        found.update(_around(folder))
        if folder.is_dir() and not any(map(folder.resolve().is_relative_to, SYSTEM)):
            with suppress(OSError):
                found.update(*(installation(p) for p in folder.iterdir() if _is_linked_program(p)))
    return frozenset(found)


def _is_linked_program(path: Path) -> bool:
    return path.is_symlink() and path.is_file() and os.access(path, os.X_OK)


def _around(folder: Path) -> Iterator[Path]:
    if "node_modules" in folder.parts:
        yield Path(*folder.parts[: folder.parts.index("node_modules") + 1])
        return
    yield folder.parent if folder.name == "shims" else folder  # A version manager's root.
    if folder.name == "bin":
        # Not the whole of the folder above, which may be ~/.local or ~/.cargo.
        yield from (folder.parent / name for name in _BESIDE_BIN)
