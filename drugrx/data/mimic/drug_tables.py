"""The three records of drugs, each brought to rows of `case`, `drug`, `amount` and `unit`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa

from drugrx.data.mimic.categories import per_value
from drugrx.data.mimic.doses import parse_dose
from drugrx.data.mimic.patterns import has_word
from drugrx.data.mimic.release import Release
from drugrx.data.mimic.scan import ID, NUMBER, TEXT, TIME
from drugrx.data.spelling import lowered
from drugrx.errors import unknown

Columns = Mapping[str, pa.DataType]
UNLISTED_ITEM = "item "


class DrugRecord(ABC):
    dictionaries: ClassVar[list[str]] = []
    margin: ClassVar[float] = 1.25
    """How many admissions to read for each one wanted, since the record lacks some."""

    @abstractmethod
    def tables(self, version: int) -> dict[str, Columns]:
        """The columns to read from each table, besides `hadm_id`."""

    @abstractmethod
    def given(self, release: Release, table: str, rows: pd.DataFrame) -> pd.DataFrame:
        """Keep the rows that mean a drug was given, with the source's label as `drug`."""


@dataclass
class PharmacyOrders(DrugRecord):
    diluents: bool

    def tables(self, version: int) -> dict[str, Columns]:
        texts = dict.fromkeys(["drug_type", "drug", "dose_val_rx", "dose_unit_rx"], TEXT)
        return {"prescriptions": {"starttime": TIME, "stoptime": TIME, **texts}}

    def given(self, release: Release, table: str, rows: pd.DataFrame) -> pd.DataFrame:
        if reversed_times := (rows["stoptime"] < rows["starttime"]).sum():
            release.note(
                "counted", table, "stop precedes start (not a reason to drop)", reversed_times
            )
        rows = rows.drop(columns=["starttime", "stoptime"])
        if not self.diluents:
            rows = release.drop(rows, rows["drug_type"] == "BASE", table, "diluent")
        amount = per_value(rows["dose_val_rx"], parse_dose, np.nan)
        return rows.assign(amount=amount, unit=rows["dose_unit_rx"])


@dataclass
class Emar(DrugRecord):
    words: list[str]
    margin = 3.0

    def tables(self, version: int) -> dict[str, Columns]:
        return {"emar": {"medication": TEXT, "event_txt": TEXT}}

    def given(self, release: Release, table: str, rows: pd.DataFrame) -> pd.DataFrame:
        positive, negative = has_word(self.words), has_word(["not"])
        given = per_value(rows["event_txt"], lambda e: positive(e) and not negative(e), False)
        rows = release.drop(rows, ~given, table, "not given")
        no_unit = pd.Categorical.from_codes(np.full(len(rows), -1), pd.Index([], dtype="str"))
        return rows.assign(drug=rows["medication"], amount=np.nan, unit=no_unit)


@dataclass
class InputEvents(DrugRecord):
    items: list[int | str]
    dictionaries: ClassVar[list[str]] = ["d_items"]

    def tables(self, version: int) -> dict[str, Columns]:
        carevue = {"itemid": ID, "amount": NUMBER, "amountuom": TEXT}
        metavision = carevue | {"statusdescription": TEXT}
        if version == 3:
            return {"inputevents_cv": carevue, "inputevents_mv": metavision}
        return {"inputevents": metavision}

    def given(self, release: Release, table: str, rows: pd.DataFrame) -> pd.DataFrame:
        if "statusdescription" in rows:
            rows = release.drop(rows, rows["statusdescription"] == "Rewritten", table, "rewritten")
        listed = release.read("d_items", {"itemid": ID, "label": TEXT, "category": TEXT})
        listed = listed.drop_duplicates("itemid").set_index("itemid")
        chosen = self._chooser(listed["category"].dropna().astype("str"))
        item, ids = pd.factorize(rows["itemid"])
        labels = listed["label"].dropna().to_dict()
        names = [labels.get(i, f"{UNLISTED_ITEM}{i}") if chosen(i) else None for i in ids]
        codes, distinct = pd.factorize(pd.Series(names, dtype="str"))
        drug = pd.Categorical.from_codes(codes[item], distinct)
        rows = rows.assign(drug=drug, unit=rows["amountuom"])
        return release.drop(rows, drug.isna(), table, "not among the chosen items")

    def _chooser(self, categories: pd.Series) -> Callable[[int], bool]:
        ranges, by_category = [], set()
        for entry in map(str, self.items):
            if match := re.fullmatch(r"(\d+)(?:\s*-\s*(\d+))?", entry):
                ranges.append((int(match[1]), int(match[2] or match[1])))
            elif (members := categories.index[categories.map(lowered) == lowered(entry)]).size:
                by_category |= set(members)
            else:
                raise unknown("item category", entry, sorted(set(categories)))
        return lambda i: not self.items or i in by_category or any(a <= i <= b for a, b in ranges)
