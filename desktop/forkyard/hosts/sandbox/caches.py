"""The tool caches in a home folder. A fork's homes share them, and no other fork does."""

# These hold downloads, and work from any path.
PORTABLE = (
    *(f".cache/{name}" for name in ("pip", "uv", "pypoetry/cache", "pypoetry/artifacts", "node")),
    *(f".cache/{name}" for name in ("go-build", "yarn", "pnpm", "deno", "composer")),
    *(".cache/ms-playwright", ".local/share/uv/python", ".npm/_cacache", ".yarn/berry", ".gem"),
    *(".bun/install/cache", ".cargo/registry", ".cargo/git", "go/pkg", ".gradle/caches"),
    *(".gradle/wrapper", ".m2/repository", ".m2/wrapper", ".nuget/packages"),
)
# Not all of ~/.cache: agents keep plugins there, and a check must not plant one.
CACHES = (
    *PORTABLE,
    *(".cache/pypoetry/virtualenvs", ".cache/pre-commit", ".local/share/virtualenvs"),
    *(".local/share/pnpm", "Library/Caches"),
)


def folder_name(cache: str) -> str:
    return cache.strip(".").replace("/", "-")
