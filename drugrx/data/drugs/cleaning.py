"""From a drug's written name to its ingredients.

Only what is understood is taken away. Any other word or number stays in the name, so two names
that differ in one are two drugs.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise

from drugrx.data.drugs import words as known
from drugrx.data.drugs.brands import MEANINGS
from drugrx.data.spelling import spelling_key


@dataclass(frozen=True)
class Ingredient:
    name: str
    use: str = ""
    """Empty for the ordinary product, and else such as `topical`."""
    salts: frozenset[str] = field(default=frozenset(), compare=False)


@dataclass(frozen=True)
class Product:
    """Equal for all names of one drug."""

    ingredients: frozenset[Ingredient]
    name: str = field(compare=False)
    """In lower case, without strength, form, salt or remark."""
    percents: frozenset[float] = frozenset()
    """Only of fluids: saline of 0.9% is not that of 3%."""
    remark: str = ""
    """What stood in brackets, and was not understood."""

    @property
    def is_insulin(self) -> bool:
        return all(one.name.split()[:1] == ["insulin"] for one in self.ingredients)


def _any_of(words: Iterable[str]) -> str:
    either = "|".join(map(re.escape, sorted(words, key=lambda word: (-len(word), word))))
    return rf"(?<!\w)(?:{either})(?!\w)"


_GAP = "\0"  # stands where a strength was
_PUNCTUATION = f" ,:;/*<>_-{_GAP}"
_NUMBER = r"(?:\d{1,9}(?:[.,]\d{1,9}){0,3}|\.\d{1,9})"
_UNIT = (
    r"(?:%(?: ?[wv]/[wv])?|(?:mg|mcg|[uμ]g|ng(?=/)|gm?|(?:milli|micro)?grams?|ml|cc|l|meq|mmole?|iu"
    r"|(?:million )?units?(?:\(s\))?|unt|hr?|hours?|act|actuat|doses?|each|ct|count|pack"
    r"|tabs?|tablets?|caps?|capsules?|vials?)\b)"
)
_STRENGTH = re.compile(
    rf"(?<![\w.#])(?<!\b[a-z]-)(?:{_NUMBER}[-:/]){{0,3}}{_NUMBER} ?(?:\([\w. ]*\) )?{_UNIT}"
    rf"(?: ?(?:/|per) ?(?:{_NUMBER} ?)?(?:{_UNIT}|kg\b|min\b|day\b)"
    r"|-%|(?:/| ?[x×] ?)\d{1,4}\b){0,6}"
    r"|\b(?:box|pack|bottle) of \d{1,4}\b|^a?nda\d{6}\b"
)
_RATIO = re.compile(rf"(?<![\w.]){_NUMBER}[:/]\d{{2,6}}(?:,000)?(?![\w.])")
_PERCENTS = re.compile(rf"(?<![\w.])((?:{_NUMBER}-){{0,3}}{_NUMBER}) ?(%|mg/ml)")
_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_ISOTOPE = re.compile(r"\d{2,3}(?:f|i|sm|mtc)|(?:[cfip]|tc)-?\d{2,3}m?")
_VITAMIN = re.compile(rf"\bvit(?:amin|\.)? ([bdk])[- ]?(\d\d?)\b(?![-.,]\d| ?{_UNIT})")
_SPELLING = re.compile(_any_of(known.SPELLINGS))
_FORM = re.compile(_any_of([*known.FORMS, *known.USES]))
_INSULIN = re.compile(_any_of(known.INSULINS))
_FLUID = re.compile(_any_of(known.FLUIDS))
_WORD = re.compile(r"[^\W\d_]{4}|[^\W\x00-\x7f]{2}")  # anything shorter is a code
_JOIN = re.compile(r"\bw/|[-/+&|;]|\b(?:and|with|in)\b")
_NEGATION = re.compile(r"\b(?:free|without|non|placebo)\b")
_CARRIER = r"\b(?:dextrose|sodium chloride|lactated ringers|(?:sterile )?water|sw)\b"
_DISSOLVED = re.compile(rf"(?:\bin\b|{_GAP})[ /{_GAP}]*{_CARRIER}")


@lru_cache(maxsize=65536)
def ingredients(label: str) -> Product:
    """What `label` names. One that is a code, or no name at all, is its own only ingredient."""
    written = _respelled(label)
    text = _STRENGTH.sub(f" {_GAP} ", written)
    if _GAP in text:  # a product's name may end with RxNorm's brand, or with its pack size
        text = re.sub(r"(?:\[[^\[\]]*\]|\(\d{1,4}\))$", "", text)
    remarks: list[str] = []
    if _INSULIN.search(_BRACKETS.sub(" ", text)):
        parts = [_insulin(f"{text} {_mixture(written)}")]
    else:
        text, remarks = _outside_brackets(_RATIO.sub(f" {_GAP} ", text))
        parts = _parts(_without_carrier(text))
    names = [part.name for part in parts]
    if not _WORD.search(" ".join(names)) or known.PLACEHOLDERS.issuperset(names):
        return Product(frozenset([Ingredient(spelling_key(label))]), spelling_key(label))

    words = {*re.findall(r"\w+|%", written)}
    if words & known.SYSTEMIC or re.search(_CARRIER, written):  # then a percentage says nothing
        words -= {"%", "drops"}
    parts = [replace(part, use=_use(part, words)) for part in parts]
    percents = _percents(written) if all(map(_FLUID.search, names)) else []
    uses = dict.fromkeys(part.use for part in parts if part.use)
    name = " ".join(["-".join(dict.fromkeys(names)), *(f"{p:g}%" for p in percents), *uses])
    unexplained = [text for text in remarks if not _repeats(text, names)]
    return Product(frozenset(parts), name, frozenset(percents), "; ".join(unexplained))


def _respelled(label: str) -> str:
    """In one Unicode form, with abbreviations and British names written out."""
    text = spelling_key(re.sub("[®™\0\u00ad\u200b-\u200f\ufeff]", "", label))
    text = re.sub("[‐-―−]", "-", text).replace("’", "'").replace("*nf*", " ")
    text = _VITAMIN.sub(r"vitamin \1\2", text)
    text = re.sub(r"\bd(\d\d?)(?:w\b|(?=(?:ns|lr)\b| (?:1/2|normal)))", r"dextrose \1% in ", text)
    text = re.sub(r"\b(?:1/2|half)[- ]?(?:nss?|normal saline)\b", "saline 0.45%", text)
    stated = re.search(r"(?<!dextrose )(?<![\d.,])[\d.,]{1,9} ?%", text)
    text = re.sub(r"\b(?:nss?|normal saline)\b", "saline" if stated else "saline 0.9%", text)
    return _SPELLING.sub(lambda found: known.SPELLINGS[found[0]], text)


def _bare(text: str) -> str:
    """Without forms, and the punctuation that they and the strengths leave behind."""
    words = (
        word.rstrip(f"{_PUNCTUATION}.").lstrip(_PUNCTUATION)
        for word in _FORM.sub(" ", text).split()
    )
    return " ".join(filter(None, words)).removesuffix(" in")


def _outside_brackets(text: str) -> tuple[str, list[str]]:
    """The name, and the remarks in its brackets."""
    remarks = []

    def kept(found: re.Match[str]) -> str:
        inside = _bare(found[1])
        if _ISOTOPE.fullmatch(inside) or known.KINDS.intersection(inside.split()):
            return f" {inside} "
        remarks.append(inside)
        return " "

    return _BRACKETS.sub(kept, text), list(filter(None, remarks))


def _repeats(remark: str, names: list[str]) -> bool:
    """Whether it is just a brand, a salt or a carrier."""
    said = {part.name for part in _parts(re.sub(_CARRIER, " ", remark))}
    return said <= {*names, *known.SALTS, "human"}


def _without_carrier(text: str) -> str:
    """A drug in saline is that drug, but dextrose in saline is both."""
    found = _DISSOLVED.search(text)
    if found is None:
        return text
    drug, rest = text[: found.start()], text[found.start() :]
    if _bare(re.sub(_CARRIER, " ", drug)):
        return f"{drug} {re.sub(rf'{_CARRIER}|{_JOIN.pattern}', ' ', rest)}"
    return drug + re.sub(r"\bwater\b", " ", rest) if _bare(drug) else text


def _parts(text: str) -> list[Ingredient]:
    """A hyphen joins ingredients only if each side could be one: not in `interferon alfa-2a`."""
    whole = _bare(text)
    if meaning := MEANINGS.get(whole.replace("-", " ")):
        return sorted(ingredients(meaning).ingredients, key=lambda part: part.name)
    pieces = list(filter(None, map(_bare, _JOIN.split(_FORM.sub(" ", text)))))
    if not _NEGATION.search(whole) and all(re.search(r"[^\W\d_]{5}", piece) for piece in pieces):
        if len(pieces) != 1:
            return [part for piece in pieces for part in _parts(piece)]
        whole = pieces[0]
    one = _without_salt(whole)
    if one.name.replace("-", " ") in MEANINGS:
        return [replace(part, salts=one.salts) for part in _parts(one.name)]
    return [one]


def _without_salt(text: str) -> Ingredient:
    """Fentanyl citrate is fentanyl, but potassium citrate and ferrous sulfate stay whole."""
    words = text.split()
    end = len(words)
    while end and words[end - 1] in known.SALTS:
        end -= 1
    salts = words[end:]
    is_ester = salts in (["sodium", "phosphate"], ["sodium", "succinate"])
    holds_a_whole_salt = not is_ester and any(
        one in known.CATIONS and "hydr" not in other for one, other in pairwise(salts)
    )
    core = words[:end]
    if not core or holds_a_whole_salt or (known.RADICALS | known.SALTS).intersection(core):
        return Ingredient(text)
    return Ingredient(" ".join(core), salts=frozenset(salts))


def _insulin(text: str) -> Ingredient:
    """Its kind may stand anywhere, and a ratio such as 70/30 is a kind too."""
    text = _FORM.sub(" ", _without_carrier(text).replace("zinc extended", "ultralente"))
    words = _bare(re.sub(r"[()\[\]]|(?<!\bu)-|\b(?:per )?unit\b", " ", text)).split()
    kinds = {(known.INSULINS | known.INSULIN_KINDS).get(word, word) for word in words} - {""}
    kinds = {"regular"} if kinds == {"human"} else kinds - {"human"}
    return Ingredient(" ".join(["insulin", *sorted(kinds)]))


def _mixture(text: str) -> str:
    """The ratio of a mixed insulin, which RxNorm gives as two strengths."""
    shares = sorted(re.findall(r"\b(\d\d) unt/ml", text), reverse=True)
    return "/".join(shares) if len(shares) == 2 else ""


def _use(part: Ingredient, words: set[str]) -> str:
    named = (use for word, use in known.USES.items() if word in words)
    implied = (
        use for use, forms, drugs in known.LOCAL_FORMS if part.name in drugs and forms & words
    )
    return next(named, "") or part.use or next(implied, "")


def _percents(text: str) -> list[float]:
    found = [
        float(number.replace(",", ".")) / (1 if unit == "%" else 10)
        for numbers, unit in _PERCENTS.findall(text)
        for number in numbers.split("-")
        if len(re.findall("[.,]", number)) < 2
    ]
    return list(dict.fromkeys(round(percent, 4) for percent in found))
