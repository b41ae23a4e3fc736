"""Cleaning a drug's written name, at two depths.

`drug_namer` gives the name that a drug has in a cohort, and keeps its salt and form.
`search_text` and `Ingredient.of` go on to its ingredient, by which it is found in an outside list.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from drugrx.data.drugs.words import FORMS, RADICALS, SALTS, SPECIAL_USES, SPELLINGS
from drugrx.data.spelling import lowered, spelling_key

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


def drug_namer(synonyms: Iterable[Mapping[str, list[str]]]) -> Callable[[str], str]:
    """Name a drug in lower case, without its bracketed brand or strength, by its main name."""
    main_names = [
        {_bare(other): _bare(main) for main, others in table.items() for other in others}
        for table in synonyms
    ]

    def name(label: str) -> str:
        label = _bare(label)
        for table in main_names:
            label = table.get(label, label)
        return label

    return name


def _bare(label: str) -> str:
    return lowered(re.sub(r"\([^)]*\)", " ", label)).removesuffix(" hcl") or lowered(label)


def search_text(label: str) -> str:
    """Without its strength, and with abbreviations and British names respelled."""
    label = _STRENGTH.sub(" ", re.sub(r"[‐-―]", "-", spelling_key(label)))
    return _SPELLING.sub(lambda found: SPELLINGS[found[0]], label)


def outside_brackets(label: str) -> str:
    return _BRACKETS.sub(lambda found: found[1] if _SUBSTANCE.fullmatch(found[1]) else " ", label)


def inside_brackets(label: str) -> list[str]:
    return _BRACKETS.findall(label)


@dataclass(frozen=True)
class Ingredient:
    core: tuple[str, ...]
    salts: frozenset[str]
    uses: frozenset[str]

    @classmethod
    def of(cls, text: str, label: str) -> Ingredient:
        """`text` is one ingredient of `label`, without brackets."""
        words = [
            w for w in re.findall(r"[^\W_]+", text) if w not in FORMS and w not in SPECIAL_USES
        ]
        core = [word for word in words if word not in SALTS]
        if RADICALS.issuperset(core):  # potassium chloride is no form of potassium
            core = words
        uses = {SPECIAL_USES[word] for word in re.findall(r"\w+", label) if word in SPECIAL_USES}
        return cls(tuple(core), frozenset(words) - set(core), frozenset(uses))
