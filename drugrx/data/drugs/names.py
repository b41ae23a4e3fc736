"""Finding a drug's label in a list of names. Whole words decide: nothing is matched by likeness."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from drugrx.data.drugs.cleaning import Ingredient, inside_brackets, outside_brackets, search_text

_JOINS = re.compile(r"\bw/|[-/+&]|\b(?:and|with)\b")


class NameIndex:
    """The names that a source lists. A label matches only if each of its ingredients does."""

    def __init__(self, entries: Iterable[str]) -> None:
        self.by_core: dict[tuple[str, ...], dict[str, Ingredient]] = defaultdict(dict)
        for entry in entries:
            label = search_text(entry)
            if (name := Ingredient.of(outside_brackets(label), label)).core:
                self.by_core[name.core][entry] = name

    def products(self, label: str) -> list[str]:
        """Every entry for these ingredients in this use: eye drops are not the tablets."""
        return self._match(label, self._same_use)

    def molecules(self, label: str) -> list[str]:
        """The one closest entry for each ingredient, whatever its use."""
        return self._match(label, self._closest)

    def _match(self, label: str, entries: Callable[[Ingredient], list[str]]) -> list[str]:
        label = search_text(label)
        for text in (outside_brackets(label), *inside_brackets(label)):
            for parts in ([text], _JOINS.split(text)):
                names = [name for part in parts if (name := Ingredient.of(part, label)).core]
                if names and all(found := [entries(name) for name in names]):
                    return sorted({entry for some in found for entry in some})
        return []

    def _alike(self, name: Ingredient) -> dict[str, Ingredient]:
        """A name without a salt stands for any, but two different salts never match."""
        return {
            entry: other
            for entry, other in self.by_core.get(name.core, {}).items()
            if other.salts <= name.salts or name.salts <= other.salts
        }

    def _same_use(self, name: Ingredient) -> list[str]:
        return [entry for entry, other in self._alike(name).items() if other.uses == name.uses]

    def _closest(self, name: Ingredient) -> list[str]:
        alike = self._alike(name)

        def distance(entry: str) -> tuple[int, int]:
            return len(alike[entry].salts - name.salts), len(name.salts - alike[entry].salts)

        least = min(map(distance, alike), default=None)
        closest = [entry for entry in alike if distance(entry) == least]
        if len({alike[entry].salts for entry in closest}) != 1:
            return []
        return [min(closest, key=lambda entry: (alike[entry] != name, len(entry), entry))]
