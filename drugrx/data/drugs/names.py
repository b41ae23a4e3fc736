"""Finding a drug's label in a list of names. Whole words decide: nothing is matched by likeness."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from drugrx.data.drugs.cleaning import Ingredient, ingredients
from drugrx.data.spelling import spelling_key


class NameIndex:
    """The names that a source lists."""

    def __init__(self, entries: Iterable[str]) -> None:
        self.by_name: dict[str, dict[str, Ingredient]] = defaultdict(dict)
        self.combinations: dict[frozenset[Ingredient], list[str]] = defaultdict(list)
        for entry in entries:
            one, *others = parts = ingredients(entry).ingredients
            if others:
                self.combinations[parts].append(entry)
            elif one.name:
                self.by_name[one.name][entry] = one

    def products(self, label: str) -> list[list[str]]:
        """For each ingredient, every entry in this use: eye drops are not the tablets.

        The list of an ingredient that the source lacks is empty.
        """
        whole = self.combinations.get(ingredients(label).ingredients, [])
        return [whole + some for some in self._match(label, self._same_use)]

    def molecules(self, label: str) -> list[str]:
        """The one closest entry for each ingredient, whatever its use. None unless all have one."""
        if whole := self.combinations.get(ingredients(label).ingredients):
            return [min(whole, key=lambda entry: (_is_respelled(entry, label), entry))]
        found = self._match(label, lambda one: self._closest(one, label))
        return sorted({entries[0] for entries in found}) if all(found) else []

    def _match(self, label: str, entries: Callable[[Ingredient], list[str]]) -> list[list[str]]:
        product = ingredients(label)
        parts = sorted(product.ingredients, key=lambda one: one.name)
        found = list(map(entries, parts))
        if product.remark and not any(found):  # an unknown brand, with its drug in brackets
            inside = ingredients(product.remark).ingredients
            return [entries(Ingredient(one.name, parts[0].use or one.use)) for one in inside]
        return found

    def _same_use(self, one: Ingredient) -> list[str]:
        return sorted(e for e, other in self.by_name.get(one.name, {}).items() if other == one)

    def _closest(self, one: Ingredient, label: str) -> list[str]:
        """A name without a salt stands for any, but two different salts are two molecules."""
        alike = {
            entry: other
            for entry, other in self.by_name.get(one.name, {}).items()
            if other.salts <= one.salts or one.salts <= other.salts
        }

        def distance(entry: str) -> tuple[bool, int, int]:
            salts = alike[entry].salts
            return _is_respelled(entry, label), len(salts - one.salts), len(one.salts - salts)

        least = min(map(distance, alike), default=None)
        closest = [entry for entry in alike if distance(entry) == least]
        if len({alike[entry].salts for entry in closest}) != 1:
            return []
        return [min(closest, key=lambda entry: (alike[entry] != one, len(entry), entry))]


def _is_respelled(entry: str, label: str) -> bool:
    return spelling_key(entry) != spelling_key(label)
