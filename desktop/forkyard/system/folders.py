"""Where Forkyard keeps things. FORKYARD_HOME replaces all of them with one folder."""

import hashlib
import os
from pathlib import Path

import platformdirs

from forkyard.system.errors import ForkyardError

HOME_VARIABLE = "FORKYARD_HOME"
# A login shell may set XDG variables that the window never saw. These two keep the window's
# own processes in the window's folders.
_DATA_VARIABLE, _CONFIG_VARIABLE = "FORKYARD_PARENT_DATA", "FORKYARD_PARENT_CONFIG"
PARENT_VARIABLES = (_DATA_VARIABLE, _CONFIG_VARIABLE)


def _chosen(parent_variable: str) -> Path | None:
    value = os.environ.get(HOME_VARIABLE) or os.environ.get(parent_variable)
    return Path(value).expanduser().absolute() if value else None


def data_path() -> Path:
    """Where the data folder is, without creating it."""
    return _chosen(_DATA_VARIABLE) or platformdirs.user_data_path("forkyard", appauthor=False)


def _config_path() -> Path:
    return _chosen(_CONFIG_VARIABLE) or platformdirs.user_config_path("forkyard", appauthor=False)


def variables() -> dict[str, str]:
    """The environment variables that give another Forkyard process these same folders."""
    if os.environ.get(HOME_VARIABLE):
        return {HOME_VARIABLE: str(data_path())}
    return {_DATA_VARIABLE: str(data_path()), _CONFIG_VARIABLE: str(_config_path())}


def _private(folder: Path) -> Path:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ForkyardError(
            f"Cannot create the folder {folder}: {error.strerror}. "
            f"Make it writable, or set {HOME_VARIABLE} to a folder that is."
        ) from error
    return folder


def data(*parts: str) -> Path:
    """The data folder, or a folder inside it, created if need be."""
    root = _private(data_path())
    return _private(root.joinpath(*parts)) if parts else root


def forks() -> list[Path]:
    """Where new forks go, then where older ones may be.

    Makefiles and scripts break on a space in their path, and macOS's data folder has one.
    """
    usual, home = data("forks").resolve(), Path.home().resolve()
    if " " not in str(usual) or " " in str(home):
        return [usual]
    digest = hashlib.sha256(os.fsencode(usual)).hexdigest()[:6]  # One for each data folder.
    return [_private(_private(home / ".forkyard") / f"forks-{digest}").resolve(), usual]


def config() -> Path:
    return _private(_config_path())


def resource(*parts: str) -> Path:
    """A file from resources/: inside the package once installed, else in the checkout."""
    package = Path(__file__).resolve().parent.parent
    shipped = package / "resources"
    return (shipped if shipped.is_dir() else package.parent.parent / "resources").joinpath(*parts)
