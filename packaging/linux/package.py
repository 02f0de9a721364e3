"""Builds the .deb and the portable archive from one folder."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path
from string import Template

from bootstrap.commands import run, run_script, say
from bootstrap.system_packages import QT_LIBRARIES
from bundle import icons, notices, payload, runtime
from bundle.outputs import APP_ID, DEB, TARBALL, VERSION, empty_folder, publish, size_of

_HERE = Path(__file__).parent
_DEPENDS = (
    *("bubblewrap", "git", "libc6 (>= 2.34)", "libgcc-s1", "libstdc++6", "zlib1g"),
    *QT_LIBRARIES.values(),
)
_CONTROL = """\
Package: forkyard
Version: {version}
Architecture: amd64
Maintainer: Forkyard developers <forkyard@localhost>
Installed-Size: {kibibytes}
Depends: {depends}
Suggests: openssh-client
Section: devel
Priority: optional
Description: hand work to coding agents, then review and merge it
 A task gets a fork of your git repository. An agent works there, the project's
 checks run, a second agent reviews the exact tree, and you read the diff and
 merge.
"""


def build(fast: bool) -> None:
    os.umask(0o022)
    work = empty_folder("linux")
    app = work / "forkyard"
    payload.assemble(runtime.LINUX, app)
    python = app / "python"
    extensions = (python / runtime.LINUX.extensions).glob("*.so")
    run("strip", "--strip-unneeded", python / runtime.LINUX.interpreter, *extensions)
    (app / "bin").mkdir()
    shutil.copy(_HERE / "forkyard", app / "bin")
    shutil.copy(_HERE / "install.sh", app)
    _write_desktop_files(app / "share")
    run("chmod", "-R", "u=rwX,go=rX", app)
    root = _deb_root(app, work / "deb")

    say("Compressing")
    gzip = f"--use-compress-program=gzip -{1 if fast else 6}"
    tar = ("tar", "-c", gzip, "--owner=0", "--group=0", "-f", TARBALL, "-C", work, app.name)
    compression = ("-Zzstd", "-z1") if fast else ("-Zxz",)
    deb = ("dpkg-deb", "--root-owner-group", *compression, "--build", root, DEB)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda command: run(*command), (tar, deb)))
    publish(TARBALL, fast=fast)
    publish(DEB, fast=fast)


def _write_desktop_files(share: Path) -> None:
    theme = share / "icons" / "hicolor"
    for size in (16, 24, 32, 48, 64, 128, 256, 512):
        icons.draw(size).save(_in(theme / f"{size}x{size}" / "apps") / "forkyard.png")
    shutil.copy(icons.SVG, _in(theme / "scalable" / "apps"))
    shutil.copy(_HERE / "forkyard.desktop", _in(share / "applications"))
    metainfo = Template((_HERE / "metainfo.xml").read_text())
    text = metainfo.substitute(app_id=APP_ID, version=VERSION, date=date.today())
    (_in(share / "metainfo") / f"{APP_ID}.metainfo.xml").write_text(text)


def _deb_root(app: Path, root: Path) -> Path:
    for name, place in (("python", "opt/forkyard"), ("bin", "opt/forkyard"), ("share", "usr")):
        shutil.copytree(app / name, root / place / name, symlinks=True, copy_function=os.link)
    (_in(root / "usr" / "bin") / "forkyard").symlink_to("/opt/forkyard/bin/forkyard")
    shutil.copy(app / notices.NAME, _in(root / "usr/share/doc/forkyard") / "copyright")
    control = _CONTROL.format(
        version=VERSION, kibibytes=size_of(root) // 1024, depends=", ".join(_DEPENDS)
    )
    (_in(root / "DEBIAN") / "control").write_text(control)
    return root


def _in(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder


if __name__ == "__main__":
    run_script(lambda: build("--fast" in sys.argv))
