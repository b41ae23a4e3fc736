"""The splits and holdouts that a run can ask for."""

import re
from dataclasses import dataclass
from typing import Literal

from drugrx.errors import unknown

Holdout = Literal["pairs", "patients", "time"]
SPLITS = {"60-20-20": 0.2, "70-15-15": 0.15, "80-10-10": 0.1, "5fold": 0.2}
FOLDS = 5


def split_name(text: object) -> str:
    """The standard spelling of `60/20/20`, `5-fold` and the like."""
    bare = re.sub(r"[\W_]", "", str(text).lower()).removesuffix("cv")
    for name in SPLITS:
        if bare == name.replace("-", ""):
            return name
    raise unknown("split", text, SPLITS)


def folds_of(split: str) -> int:
    """The number of runs that make one seed."""
    return FOLDS if split == "5fold" else 1


@dataclass(frozen=True, kw_only=True)
class Protocol:
    split: str = "60-20-20"
    holdout: Holdout = "pairs"
    seed: int = 0
    fold: int = 0
