"""Files by a fuzzy name. It runs in a helper process, which keeps the list."""

import heapq
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain

from forkyard.diffs.characters import fold_case
from forkyard.hosts.git import Git

MOST_OFFERED = 50
_Rank = tuple[int, bool, int, int, str]


class Index:
    def __init__(self, paths: Sequence[str], changed: Container[str] = ()) -> None:
        self._paths, self._changed = paths, changed
        self._backwards = [fold_case(path)[::-1] for path in paths]

    def ranks(self, typed: str) -> Iterator[_Rank]:
        """For the paths that have each typed word's letters in order. The likeliest is least."""
        words = [word.removeprefix("./") for word in fold_case(typed).replace("\\", "/").split()]
        # Matched from the path's end, the letters reach least far when they are in its name.
        patterns = [_in_order(word[::-1]) for word in words]
        for path, backwards in zip(self._paths, self._backwards, strict=True):
            looseness = reach = 0
            for word, pattern in zip(words, patterns, strict=True):
                if not (found := pattern.match(backwards)):
                    break
                looseness += _looseness(word, backwards[::-1])
                reach += found.end()
            else:
                yield looseness, path not in self._changed, reach, len(path), path


def find_files(repo: str, base: str, tree: str, typed: str, ignored: Sequence[str]) -> list[str]:
    """Of files that match equally well, those that differ from `base` come first.

    An `ignored` folder ends with a slash. What it holds is not listed, but can be typed in full.
    """
    path, folders = typed.removeprefix("./"), tuple(each for each in ignored if each[-1] == "/")
    in_full = [path] if path.startswith(folders) and path[-1] != "/" else []
    loose = Index([each for each in ignored if each[-1] != "/"] if typed else [])
    ranks = chain(_index(repo, base, tree).ranks(typed), loose.ranks(typed))
    return [*in_full, *best(ranks)]


def best(ranks: Iterable[_Rank]) -> list[str]:
    return [rank[-1] for rank in heapq.nsmallest(MOST_OFFERED, ranks)]


def paths_in(repo: str, tree: str) -> list[str]:
    return Git(repo).fields("ls-tree", "-r", "-z", "--name-only", "--full-tree", tree)


@lru_cache(maxsize=1)
def _index(repo: str, base: str, tree: str) -> Index:
    return Index(paths_in(repo, tree), set(Git(repo).changed_paths(base, tree)))


def _in_order(letters: str) -> re.Pattern[str]:
    return re.compile("".join(f"[^{each}]*+{each}" for each in map(re.escape, letters)))


def _looseness(word: str, path: str) -> int:
    if word not in path:
        return 4
    name = path.rpartition("/")[2]
    if word in (path, name, name.partition(".")[0]):
        return 0
    return 1 if name.startswith(word) else 2 if word in name else 3
