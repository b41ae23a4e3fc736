"""Finding a cohort's drugs in outside sources."""

from dataclasses import dataclass

import pandas as pd

from drugrx.data.knowledge import Knowledge


@dataclass(frozen=True, kw_only=True)
class Lookup:
    def find(self, drugs: pd.DataFrame, *, structures: bool) -> Knowledge:
        return Knowledge()
