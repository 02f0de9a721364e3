"""Every detector, and the files that mark a package."""

from forkyard.projects.toolchains import compiled, node, python, ruby
from forkyard.projects.toolchains.folder import Folder, Toolchain

MANIFESTS = (
    *("package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "pom.xml"),
    *("build.gradle*", "settings.gradle*", "CMakeLists.txt", "Gemfile"),
)


def toolchains_in(folder: Folder, top: Folder) -> list[Toolchain]:
    found = (
        python.detect(folder),
        node.detect(folder, top),
        ruby.detect(folder),
        compiled.cargo(folder),
        compiled.go(folder),
        compiled.jvm(folder),
        compiled.cmake(folder, top),
        compiled.dotnet(folder) if folder is top else None,
    )
    return [toolchain for toolchain in found if toolchain]
