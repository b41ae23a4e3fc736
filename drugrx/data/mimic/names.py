"""Work on text columns once per distinct value: spelling, synonyms and patterns."""

import fnmatch
import re
from collections.abc import Callable, Iterable, Mapping
from functools import reduce

import numpy as np
import pandas as pd


def recode(values: pd.Series, rename: Callable[[str], str | None]) -> pd.Series:
    """Rename categories, merging those that meet. The new ones are sorted."""
    renamed = pd.Series([rename(name) for name in values.cat.categories.tolist()], dtype="str")
    codes, names = pd.factorize(renamed, sort=True)
    codes = np.append(codes, -1).astype(np.int32)[values.cat.codes.to_numpy()]
    return pd.Series(pd.Categorical.from_codes(codes, names, validate=False), index=values.index)


def per_value(values: pd.Series, measure: Callable[[str], object], missing: object) -> np.ndarray:
    results = np.array([*map(measure, values.cat.categories.tolist()), missing])
    return results[values.cat.codes.to_numpy()]


def stacked(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate without turning categories back into text."""
    for name in frames[0].select_dtypes("category"):
        names = reduce(pd.Index.union, (frame[name].cat.categories for frame in frames))
        frames = [frame.assign(**{name: frame[name].cat.set_categories(names)}) for frame in frames]
    return pd.concat(frames, ignore_index=True)


def labelled(rows: pd.DataFrame, kind: str) -> pd.DataFrame:
    """Rows of `case` and `code` as events of one kind."""
    kinds = pd.Categorical.from_codes(np.zeros(len(rows), np.int8), [kind])
    return rows[["case", "code"]].assign(kind=kinds)


def plain(text: str) -> str:
    return " ".join(text.lower().split())


def wildcards(patterns: Iterable[str]) -> re.Pattern[str]:
    """Matches a whole `plain` text that fits any of these patterns with `*`, `?` and `[0-9]`."""
    return re.compile("|".join(fnmatch.translate(plain(p)) for p in patterns) or "(?!)")


def has_word(patterns: Iterable[str]) -> Callable[[str], bool]:
    """A test for whole words or phrases within a text, in which `*` stands for any letters."""
    words = (re.escape(plain(pattern)).replace(r"\*", "[a-z]*") for pattern in patterns)
    either = re.compile(f"(?<![a-z])(?:{'|'.join(words) or '(?!)'})(?![a-z])")
    return lambda text: bool(either.search(plain(text)))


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
    return plain(re.sub(r"\([^)]*\)", " ", label)).removesuffix(" hcl") or plain(label)
