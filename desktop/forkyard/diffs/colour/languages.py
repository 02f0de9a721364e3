"""Picks a lexer by a file's name.

Pygments' own look-up compiles all of its patterns, scans every installed package for plug-ins,
and settles a shared ending by the alphabet: Perl gets Prolog's colours, and F# gets Forth's.
"""

from collections import defaultdict
from fnmatch import fnmatchcase
from functools import cache, lru_cache

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class, get_all_lexers

_PREFERRED = {
    "Bash": (".env", ".envrc"),
    "C": ("*.h",),
    "Common Lisp": ("*.cl",),
    "CSS": ("*.qss",),
    "F#": ("*.fs",),
    "GAS": ("*.S",),
    "HTML": ("*.svelte", "*.astro"),
    "JSON": ("*.jsonc", "*.ipynb"),
    "Markdown": ("*.mdx",),
    "Perl": ("*.pl", "*.pm", "*.t"),
    "PHP": ("*.inc",),
    "SQL": ("*.sql",),
    "TOML": ("uv.lock", "Cargo.lock"),
    "TypeScript": ("*.mts", "*.cts"),
    "XML": ("*.plist", "*.csproj"),
}


@lru_cache(maxsize=1024)
def lexer_for(path: str) -> Lexer | None:
    name, known = path.rpartition("/")[2], _languages()
    endings = [f"*{name[at:]}" for at, letter in enumerate(name) if letter == "."]
    plain = (name, *endings, *map(str.lower, endings))
    pattern = next((each for each in plain if each in known), None)
    pattern = pattern or next((each for each in _wildcards() if fnmatchcase(name, each)), None)
    return _lexer(pattern) if pattern else None


@lru_cache(maxsize=256)
def lexer_named(alias: str) -> Lexer | None:
    """The lexer for the word after a code fence."""
    names = (
        name for name, aliases, _, _ in get_all_lexers(plugins=False) if alias.lower() in aliases
    )
    return kind() if (name := next(names, None)) and (kind := find_lexer_class(name)) else None


@cache
def _lexer(pattern: str) -> Lexer | None:
    kinds = [kind for name in _languages()[pattern] if (kind := find_lexer_class(name))]
    best = max(kinds, key=lambda kind: (kind.priority, kind.__name__))
    return None if "text" in best.aliases else best()


@cache
def _languages() -> dict[str, list[str]]:
    languages = defaultdict(list)
    for language, _, patterns, _ in get_all_lexers(plugins=False):
        for pattern in patterns:
            languages[pattern].append(language)
    return languages | {each: [name] for name, patterns in _PREFERRED.items() for each in patterns}


@cache
def _wildcards() -> list[str]:
    return [each for each in _languages() if "[" in each or "*" in each.removeprefix("*.")]
