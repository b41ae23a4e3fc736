"""Finding a drug's label in a list of names. Whole words decide: nothing is matched by likeness."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from drugrx.data.drugs.words import FORMS, RADICALS, SALTS, SPECIAL_USES, SPELLINGS
from drugrx.data.tables import fold

_NUMBER = r"\d{0,9}[.,]?\d{1,9}"
_UNIT = r"(?:%|(?:mg|mcg|[uμ]g|gm?|ml|l|meq|mmol|units?|iu|hr?)\b)"
_STRENGTH = re.compile(
    rf"(?<![\w.]){_NUMBER}(?:[:/]{_NUMBER}(?: ?{_UNIT})?| ?{_UNIT})"
    rf"(?: ?/ ?(?:{_NUMBER} ?)?{_UNIT})*"
)
_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
# In brackets, these name another substance, and not a brand or a remark.
_SUBSTANCE = re.compile(r"\d{2,3}(?:f|i|sm|mtc)|(?:[cfip]|tc)-?\d{2,3}m?|bismuth.*")
_SPELLING = re.compile(rf"\b(?:{'|'.join(SPELLINGS)})\b")
_JOINS = re.compile(r"\bw/|[-/+&]|\b(?:and|with)\b")


@dataclass(frozen=True)
class Name:
    core: tuple[str, ...]
    salts: frozenset[str]
    uses: frozenset[str]

    @classmethod
    def of(cls, text: str, label: str) -> Name:
        """`text` is one ingredient of `label`, without brackets."""
        words = [
            w for w in re.findall(r"[^\W_]+", text) if w not in FORMS and w not in SPECIAL_USES
        ]
        core = [word for word in words if word not in SALTS]
        if RADICALS.issuperset(core):  # potassium chloride is no form of potassium
            core = words
        uses = {SPECIAL_USES[word] for word in re.findall(r"\w+", label) if word in SPECIAL_USES}
        return cls(tuple(core), frozenset(words) - set(core), frozenset(uses))


class Catalogue:
    """The names that a source lists. A label matches only if each of its ingredients does."""

    def __init__(self, entries: Iterable[str]) -> None:
        self.by_core: dict[tuple[str, ...], dict[str, Name]] = defaultdict(dict)
        for entry in entries:
            label = _plain(entry)
            if (name := Name.of(_outside_brackets(label), label)).core:
                self.by_core[name.core][entry] = name

    def products(self, label: str) -> list[str]:
        """Every entry for these ingredients in this use: eye drops are not the tablets."""
        return self._match(label, self._same_use)

    def molecules(self, label: str) -> list[str]:
        """The one closest entry for each ingredient, whatever its use."""
        return self._match(label, self._closest)

    def _match(self, label: str, entries: Callable[[Name], list[str]]) -> list[str]:
        label = _plain(label)
        for text in (_outside_brackets(label), *_BRACKETS.findall(label)):
            for parts in ([text], _JOINS.split(text)):
                names = [name for part in parts if (name := Name.of(part, label)).core]
                if names and all(found := [entries(name) for name in names]):
                    return sorted({entry for some in found for entry in some})
        return []

    def _alike(self, name: Name) -> dict[str, Name]:
        """A name without a salt stands for any, but two different salts never match."""
        return {
            entry: other
            for entry, other in self.by_core.get(name.core, {}).items()
            if other.salts <= name.salts or name.salts <= other.salts
        }

    def _same_use(self, name: Name) -> list[str]:
        return [entry for entry, other in self._alike(name).items() if other.uses == name.uses]

    def _closest(self, name: Name) -> list[str]:
        alike = self._alike(name)

        def distance(entry: str) -> tuple[int, int]:
            return len(alike[entry].salts - name.salts), len(name.salts - alike[entry].salts)

        least = min(map(distance, alike), default=None)
        closest = [entry for entry in alike if distance(entry) == least]
        if len({alike[entry].salts for entry in closest}) != 1:
            return []
        return [min(closest, key=lambda entry: (alike[entry] != name, len(entry), entry))]


def _plain(label: str) -> str:
    label = _STRENGTH.sub(" ", re.sub(r"[‐-―]", "-", fold(label)))
    return _SPELLING.sub(lambda found: SPELLINGS[found[0]], label)


def _outside_brackets(label: str) -> str:
    return _BRACKETS.sub(lambda found: found[1] if _SUBSTANCE.fullmatch(found[1]) else " ", label)
