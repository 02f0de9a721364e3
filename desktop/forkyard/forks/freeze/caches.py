"""The files that tools rewrite as they please, and that nobody means to commit."""

import re

_CACHE = re.compile(
    r"""(^|/)(__pycache__|node_modules|\.?venv|\.(pytest|mypy|ruff)_cache|\.hypothesis|\.[tn]ox
    |\.eggs|[^/]+\.egg-info|\.cache|\.gradle|\.next|\.nuxt|\.turbo|\.parcel-cache|\.svelte-kit
    |\.vite|\.dart_tool|\.terraform|\.direnv|\.nyc_output|htmlcov|target/(debug|release|tmp)
    |\.coverage(\.[^/]+)?|\.eslintcache|[^/]+\.(py[co]|tsbuildinfo)|\.DS_Store|Thumbs\.db)(/|$)
    |(^|/)target/$""",
    re.VERBOSE,
)
_GROWING = re.compile(r"(\.log|\.pid|(^|/)nohup\.out)$")
_INSTALLED = re.compile(r"^(.*/)?(node_modules|\.?venv)(/|$)")


def is_cache(path: str) -> bool:
    return bool(_CACHE.search(path))


def changes_by_itself(path: str) -> bool:
    """A cache, or what a server that the set-up started goes on writing."""
    return is_cache(path) or bool(_GROWING.search(path))


def is_disposable(path: str) -> bool:
    """Whether tools work the same without it. Installed packages are the caches that are not."""
    return changes_by_itself(_INSTALLED.sub("", path))


def shortened(path: str) -> str:
    """A path inside a cache as the cache's folder, for a list that people read."""
    return path[: found.end()] if (found := _CACHE.search(path)) else path
