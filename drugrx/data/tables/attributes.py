"""Which columns of a table of cases are features, and of what type."""

import re
from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd

from drugrx.data.tables.column import Column, matches
from drugrx.data.tables.values import is_number, is_placeholder, numbers
from drugrx.errors import Remedy

AttributeType = Literal["number", "category"]

MOST_CATEGORIES = 200
ID_WORDS = {"id", "uuid", "guid", "mrn", "ssn", "nhs", "csn", "nbr", "index", "unnamed"}
PERSONAL_WORDS = {
    *("name", "names", "surname", "forename", "firstname", "lastname", "fullname", "initials"),
    *("address", "street", "postcode", "zip", "phone", "telephone", "email", "dob", "birthdate"),
}
TEXT_WORDS = {"note", "notes", "comment", "comments", "remark", "remarks", "text", "freetext"}
PERSON = re.compile(r"(patient|pat|pt|subject|person)_?(id|key|nbr|no|num|number|code)|subject|mrn")
DATE = r"\d{4}[./-]\d\d?[./-]\d\d?\b.*|\d\d?[./-](\d\d?|[A-Za-z]{3})[./-](\d{4}|\d\d)\b.*"
DECLARE = Remedy("categories", "Mend it, or list the column in {} or dataset.ignore.")


def read_attribute(
    column: Column, kind: AttributeType, known: Iterable[str]
) -> np.ndarray | pd.Categorical:
    return numbers(column) if kind == "number" else column.spelled_alike(known)


def infer_attribute(column: Column) -> np.ndarray | pd.Categorical:
    return numbers(column, DECLARE) if _meant_as_numbers(column) else column.spelled_alike()


def objection(name: str, column: Column, patients: np.ndarray) -> str | None:
    """Why this column is no feature unless the user says so. `patients` numbers each row's."""
    words = set(re.findall(r"[a-z]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", column.header).lower()))
    if name != "diagnosis" and words & (PERSONAL_WORDS | TEXT_WORDS):
        return "a name, a contact or free text, by its header"
    # A body mass index is a measure.
    if name != "diagnosis" and words & ID_WORDS and (words == {"index"} or "index" not in words):
        return "an id, by its header"
    if column.values.empty:
        return "empty"
    if matches(column.values, DATE).mean() > 0.5:
        return "dates"
    people = len(pd.unique(patients[column.filled]))
    if _meant_as_numbers(column):
        return "an id, by its values" if name != "age" and _serial(column.values, people) else None
    distinct = column.values.str.lower().nunique()
    if column.values.str.count(r"\s+").mean() > 7:
        return "free text"
    if distinct > max(8, people / 2) or distinct == people > 4:
        return "a name, an id or free text: its values hardly repeat"
    if distinct > MOST_CATEGORIES and name != "diagnosis":
        return f"over {MOST_CATEGORIES} categories"
    return None


def _meant_as_numbers(column: Column) -> bool:
    """A column of numbers with a slip in it must be mended, not turned into categories."""
    real = ~is_placeholder(column.values)
    values, counts = column.values[real].reset_index(drop=True), column.counts[real]
    if values.empty or matches(values, r"0\d+([.]\d+)?").any():
        return False
    if 2 * counts[is_number(values)].sum() >= counts.sum():
        return True
    units = values.str.replace(r"^[$€£]?\s*-?\d[\d.,]*\s*", "", regex=True)
    measured = (units != values) & ~units.str.contains(r"\d")
    return bool(measured.all() and units.nunique() == 1 and len(values) > 2)


def _serial(values: pd.Series, people: int) -> bool:
    """Whole numbers that tell everyone apart: too many or too long for chance, or a count-off."""
    if len(values) < max(people, 5) or not matches(values, r"[0-9]{1,30}").all():
        return False
    whole = values.astype("float64")
    return len(whole) >= 100 or whole.min() >= 10_000 or np.ptp(whole) == len(whole) - 1
