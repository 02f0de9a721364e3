"""Build tools that build what they test. A set-up only downloads, which the sandbox allows it."""

import os
import re
import sys

from forkyard.projects.toolchains.folder import Folder, Toolchain


def cargo(folder: Folder) -> Toolchain | None:
    if not folder.has("Cargo.toml"):
        return None
    setup = "cargo fetch" if "\nsource = " in folder.text("Cargo.lock") else None
    inputs = ("**/Cargo.toml", "Cargo.lock", ".cargo", "rust-toolchain*")
    return Toolchain("rust", "cargo", {"test": "cargo test"}, setup, inputs)


def go(folder: Folder) -> Toolchain | None:
    if not folder.has("go.mod"):
        return None
    checks = {"vet": "go vet ./...", "test": "go test ./..."}
    setup = (
        "go mod download" if folder.has("go.sum") and not folder.inside("vendor").files else None
    )
    return Toolchain("go", "go", checks, setup, ("**/go.mod", "**/go.sum", "go.work*"))


def jvm(folder: Folder) -> Toolchain | None:
    has_gradle = bool(folder.here("build.gradle*", "settings.gradle*"))
    if folder.has("pom.xml") and not (has_gradle and folder.has("gradlew")):
        return Toolchain("jvm", "maven", {"test": f"{_wrapper(folder, 'mvnw') or 'mvn'} -B test"})
    if has_gradle:
        # A daemon would serve other forks too, and be ended with the one that started it.
        program = f"{_wrapper(folder, 'gradlew') or 'gradle'} --no-daemon"
        # The wrapper downloads Gradle itself, and any task downloads the build's plugins.
        downloads = folder.text("gradle/wrapper/gradle-wrapper.properties")
        setup = f"{program} --quiet help" if downloads else None
        inputs = ("**/*.gradle", "**/*.gradle.kts", "gradle", "gradle.properties")
        return Toolchain("jvm", "gradle", {"test": f"{program} test"}, setup, inputs)
    return None


def _wrapper(folder: Folder, name: str) -> str | None:
    if sys.platform == "win32":
        return rf".\{name}" if folder.has(f"{name}.cmd", f"{name}.bat") else None
    if not folder.has(name):
        return None
    return f"./{name}" if os.access(folder.path / name, os.X_OK) else f"sh {name}"


def cmake(folder: Folder, top: Folder) -> Toolchain | None:
    is_project = re.search(r"^[ \t]*project\s*\(", folder.text("CMakeLists.txt"), re.I | re.M)
    # An extension's build needs what its package's installer passes to it.
    installers = folder.text("pyproject.toml", "setup.py", "package.json")
    if not is_project or re.search(r"scikit.build|skbuild|cmake", installers, re.I):
        return None
    lists = folder.text(*folder.anywhere("CMakeLists.txt", "*.cmake")[:200])
    out = "build/cmake" if folder.inside("build").files else "build"
    build = f"cmake -S . -B {out} && cmake --build {out} --config Debug"
    if re.search(r"enable_testing|include\s*\(\s*CTest", lists, re.I):
        test = f"ctest --test-dir {out} -C Debug --output-on-failure"
        return Toolchain("c", "cmake", {"test": f"{build} && {test}"})
    return Toolchain("c", "cmake", {"build": build}) if folder is top else None


def dotnet(top: Folder) -> Toolchain | None:
    """It looks at the whole repository, since test projects lie beside what they test."""
    projects = top.anywhere("*.csproj", "*.fsproj", "*.vbproj")
    is_test = re.compile(r"Microsoft\.NET\.Test\.Sdk|IsTestProject|xunit|nunit|mstest|tunit", re.I)
    tests = [name for name in projects if is_test.search(top.text(name)) or "Test" in name]
    solutions = sorted(top.anywhere("*.sln", "*.slnx"), key=lambda name: name.count("/"))
    # In double quotes, such a name means the same to sh and to cmd.
    targets = [t for t in solutions[:1] or tests or projects if re.fullmatch(r"\w[\w ./@-]*", t)]
    if not (projects and targets):
        return None
    verb = "test" if tests else "build"
    command = " && ".join(f'dotnet {verb} "{target}"' for target in targets)
    return Toolchain("dotnet", "dotnet", {verb: command})
