"""npm, pnpm, Yarn and Bun, with the scripts of package.json."""

import re
from typing import Any

from forkyard.projects.toolchains.folder import Folder, Toolchain, is_installed, within

_MANAGERS = (
    ("pnpm", "pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
    ("yarn", "yarn.lock", "yarn install --frozen-lockfile"),
    ("bun", "bun.lock", "bun install --frozen-lockfile"),
    ("bun", "bun.lockb", "bun install --frozen-lockfile"),
    ("npm", "package-lock.json", "npm ci"),
    ("npm", "npm-shrinkwrap.json", "npm ci"),
)
_STATIC = ["lint", "typecheck", "type-check"]
_INPUTS = ("**/package.json", "**/.npmrc", "patches", "*.patch", ".nvmrc", ".node-version")
_OWN_INPUTS = {
    "npm": ("package-lock.json", "npm-shrinkwrap.json"),
    "pnpm": ("pnpm-*.yaml", ".pnpmfile.*"),
    "yarn": ("yarn.lock", ".yarnrc*", ".yarn"),
    "bun": ("bun.lock*", "bunfig.toml"),
}
_ON_INSTALL = re.compile(r"(pre|post)?(install|prepare)|prepublish")
_BUILDS_NOTHING = re.compile(
    r"(npx )?(husky( install)?|lefthook install|simple-git-hooks|patch-package|only-allow \w+)"
    r"( \|\| (true|exit 0))?"
)
# Programs that scripts call, each with the package that has it.
_PROGRAMS = {"tsc": "typescript", "biome": "@biomejs/biome"} | {
    name: name
    for name in (
        *("eslint", "oxlint", "prettier", "standard", "stylelint", "xo", "jshint", "vue-tsc"),
        *("jest", "vitest", "mocha", "ava", "tap", "nyc", "c8", "turbo", "lerna", "nx"),
    )
}


def detect(folder: Folder, top: Folder) -> Toolchain | None:
    if not folder.has("package.json"):
        return None
    has_lock = folder.has(*(lock for _, lock, _ in _MANAGERS))
    is_workspace = "workspaces" in top.table("package.json") or top.has("pnpm-workspace.yaml")
    home = top if is_workspace and not has_lock else folder
    declared = str(home.table("package.json").get("packageManager", ""))
    tool = declared.partition("@")[0] if re.match(r"(npm|pnpm|yarn|bun)@", declared) else None
    locked = (m for m in _MANAGERS if home.has(m[1]) and tool in (None, m[0]))
    tool, lock, setup = next(locked, (tool or "npm", "", f"{tool or 'npm'} install"))
    if tool == "yarn" and home.has(".yarnrc.yml"):
        setup = setup.replace("--frozen-lockfile", "--immutable")
    scripts = within(folder.table("package.json"), "scripts")
    # `check` often runs the others, so it only stands in for them.
    static = _STATIC if scripts.keys() & set(_STATIC) else ["check"]
    # A workspace's members import each other's built files.
    names = [*(["build"] if is_workspace and home is top else []), *static, "test"]
    checks = {
        name: f"{tool} run {name}"
        for name in names
        if name in scripts and "no test specified" not in str(scripts[name])
        if all(_is_there(p, folder, home, lock) for p in _programs(scripts, name, set()))
    }
    if home is not folder:
        return Toolchain("node", tool, checks)
    return Toolchain("node", tool, checks, setup, _inputs(folder, tool))


def _programs(scripts: dict[str, Any], name: str, seen: set[str]) -> set[str]:
    """The known programs that a script starts, also through other scripts."""
    seen.add(name)
    text = ";".join(str(scripts.get(f"{when}{name}", "")) for when in ("pre", "", "post"))
    found = set(re.findall(r"(?:^|[;&|])\s*(?:\w+=\S*\s+)*([\w-]+)", text)) & _PROGRAMS.keys()
    for other in re.findall(r"\b(?:npm|pnpm|yarn|bun) (?:run )?([\w:-]+)", text):
        found |= set() if other in seen else _programs(scripts, other, seen)
    return found


def _is_there(program: str, folder: Folder, home: Folder, lock: str) -> bool:
    package = _PROGRAMS[program]
    manifests = (each.table("package.json") for each in (folder, home))
    wanted = {n for m in manifests for key in m if "ependencies" in key for n in within(m, key)}
    # Another package may bring it along, as eslint-config-next brings eslint.
    return bool(
        any(package in name for name in wanted)
        or re.search(rf'(?m)(node_modules/|^[ "/]*){re.escape(package)}["@]', home.text(lock))
        or is_installed(program, home)
    )


def _inputs(folder: Folder, tool: str) -> list[str] | None:
    manifests = folder.anywhere("package.json")
    scripts = (s for name in manifests for s in within(folder.table(name), "scripts").items())
    if any(_ON_INSTALL.fullmatch(n) and not _BUILDS_NOTHING.fullmatch(str(s)) for n, s in scripts):
        return None
    # Such dependencies are copies of the project's own files.
    copies = re.compile(r'"file:|"injected"|inject-?workspace-?packages', re.I)
    if copies.search(folder.text(*manifests, ".npmrc", "pnpm-workspace.yaml")):
        return None
    if folder.anywhere("binding.gyp", "*.prisma"):  # Both are built at install, with no script.
        return None
    return [*_INPUTS, *_OWN_INPUTS[tool]]
