"""A cohort from tables of cases, administrations and events."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from drugrx.data.cohort import RESERVED, About, Cohort
from drugrx.data.drugs.vocabulary import merged_names, merging_step
from drugrx.data.flow import FlowStep, StepKind
from drugrx.data.tables import values
from drugrx.data.tables.attributes import (
    PERSON,
    AttributeType,
    infer_attribute,
    objection,
    read_attribute,
)
from drugrx.data.tables.column import Column, Style, matches
from drugrx.data.tables.files import read_columns
from drugrx.data.tables.header import Request, header_key
from drugrx.errors import InputError, Remedy, unknown

OUTCOME_COLUMNS = ("drug", "count", "amount", "label", "prescribed")
EVENT_COLUMNS = ("kind", "code")
SUMMARY = r"(?i)((grand |sub)?totals?|sum|mean|average)\b.*|\(?\d+ (rows?|records?)\b.*"


def read_tables(
    cases: Path,
    administrations: Path | None = None,
    events: Path | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    attribute_types: Mapping[str, AttributeType] | None = None,
    spellings: Mapping[str, Iterable[str]] | None = None,
    style: Style | None = None,
) -> Cohort:
    """Read a user's files. What is merged or left out is listed in the cohort's flow.

    columns: the user's header for each of our names, where they differ.
    attribute_types: read exactly these attributes, as at training. None infers them.
    spellings: the values known from training, under an attribute's name, `drug`, `kind` or `code`.
        A value that differs from one only by case or spaces takes its spelling, and so does
        another name of the same drug.
    """
    reader = Reader(
        columns=columns or {},
        types=attribute_types or {},
        infer=attribute_types is None,
        spellings=spellings or {},
        style=style or Style(),
    )
    return reader.read(cases, administrations, events)


@dataclass(kw_only=True)
class Reader:
    """The settings and the running record of one reading."""

    columns: Mapping[str, str]
    types: Mapping[str, AttributeType]
    infer: bool
    style: Style
    spellings: Mapping[str, Iterable[str]] = field(default_factory=dict)
    ignore: Collection[str] = ()
    drop_unknown_cases: bool = False
    merge_drugs: bool = True
    flow: list[FlowStep] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)
    """Every header met so far, by its key."""

    def read(self, cases: Path, administrations: Path | None, events: Path | None) -> Cohort:
        case_table = self._cases(cases)
        ids = pd.Index(case_table["case"])
        outcomes = pd.DataFrame({"case": [], "drug": []}, dtype="str")
        if administrations:
            outcomes = self._outcomes(administrations, ids)
        event_table = self._events(events, ids) if events else None
        if self.infer:
            renamed = [header for name, header in self.columns.items() if header != name]
            for header in [*renamed, *self.ignore]:
                if header_key(header) not in self.headers:
                    raise unknown("column", header, self.headers.values())
        about = About(flow=self.flow)
        if "label" in outcomes:
            about = About(target="resistance", absent="unknown", holdout="patients", flow=self.flow)
        return Cohort.build(case_table, outcomes, event_table, about=about)

    def _open(
        self, path: Path, required: list[str], optional: list[str], others: bool = False
    ) -> dict[str, Column]:
        request = Request(required, optional, self.columns, others, self.ignore)
        found = read_columns(path, request, self.style)
        met = [*(column.header for column in found.columns.values()), *found.unread]
        self.headers |= {header_key(header): header for header in met}
        rows = len(found.columns["case"].codes)
        self.flow.append(FlowStep("read", "rows read", rows, path.name))
        self.flow += [
            FlowStep("unused", f"column '{name}' not used", rows, path.name, name)
            for name in found.unread
        ]
        return found.columns

    def _note(
        self,
        path: Path,
        kind: StepKind,
        text: str,
        rows: int | np.integer,
        column: str | None = None,
    ) -> None:
        if rows:
            self.flow.append(FlowStep(kind, text, int(rows), path.name, column))

    def _cases(self, path: Path) -> pd.DataFrame:
        fixed = {*RESERVED, *OUTCOME_COLUMNS, *EVENT_COLUMNS, *self.types}
        renamed = [name for name in self.columns if self.infer and name not in fixed]
        found = self._open(path, ["case", *self.types], [*RESERVED[1:], *renamed], self.infer)
        case = values.ids(found.pop("case"))
        if not len(case.codes):
            raise InputError(f"{path} has a header but no cases.")
        case.refuse(matches(case.values, SUMMARY), "is a summary row. Remove it.")
        case.refuse(
            matches(case.values, "[-–—?.]+"), "is no id. If it is a row of units, remove it."
        )
        case.refuse_rows(
            pd.Index(case.codes).duplicated(),
            "is listed twice. A case has one row; give a patient's admissions different cases.",
        )
        table: dict[str, object] = {"case": case.text()}
        people = case
        if (patient := found.pop("patient", None)) and patient.filled.any():
            people = values.ids(patient)
            people.refuse(
                values.loosely(people.values).duplicated(),
                "differs from another patient only by case or leading zeros. Spell each one way.",
            )
            table["patient"] = people.text()
        elif self.infer:
            _refuse_unmapped_patients(found)
        if (time := found.pop("time", None)) and time.filled.any():
            table["time"] = values.times(time.complete(), self.style.time_format)
        if (end := found.pop("complete_at", None)) and end.filled.any() and "time" in table:
            table["complete_at"] = values.times(end, self.style.time_format)
            if len({np.asarray(table[name]).dtype for name in ("time", "complete_at")}) > 1:
                raise InputError(
                    f"{path}: the column '{end.header}' and the cases' times must both hold "
                    "dates, or both numbers."
                )
        for name, column in found.items():
            if name in RESERVED:
                table[name] = values.flags(column)
            elif name in self.types:
                table[name] = read_attribute(column, self.types[name], self.spellings.get(name, ()))
            elif reason := objection(name, column, people.codes):
                text = f"column '{column.header}' left out ({reason})"
                self._note(path, "left out", text, len(case.codes), column.header)
            else:
                table[name] = infer_attribute(column)
        return pd.DataFrame(table)

    def _case_rows(self, path: Path, case: Column, ids: pd.Index) -> np.ndarray:
        """For each row, the position of its case, or -1 where it is dropped."""
        positions = ids.get_indexer(values.ids(case).values)
        if (strays := positions < 0).any():
            alike = values.loosely(case.values).isin(values.loosely(ids.to_series()))
            case.refuse(
                strays & alike,
                "matches a case only if leading zeros, capitals or a final .0 are ignored. "
                "Write the ids alike in both files; in a spreadsheet, format them as text.",
            )
            if not self.drop_unknown_cases:
                remedy = Remedy("unknown_cases", "Or set {}=drop.") if self.infer else None
                case.refuse(strays, "is not in the table of cases. Add it there.", remedy)
            self._note(path, "dropped", "rows dropped, case unknown", case.counts[strays].sum())
        return case.spread(positions, -1)

    def _spelled(self, found: dict[str, Column], name: str) -> pd.Categorical:
        return found[name].complete().spelled_alike(self.spellings.get(name, ()))

    def _drugs(self, path: Path, found: dict[str, Column]) -> pd.Categorical:
        drug = self._spelled(found, "drug")
        # In a susceptibility test, a form or a strength names another test.
        if "label" in found or not self.merge_drugs:
            return drug
        names = merged_names(drug.categories.tolist(), self.spellings.get("drug", ()))
        self.flow += merging_step(names, path.name)
        codes, distinct = pd.factorize(pd.Series(names.values(), dtype="str"))
        codes = codes.astype(drug.codes.dtype)[drug.codes]
        return pd.Categorical.from_codes(codes, distinct, validate=False)

    def _outcomes(self, path: Path, ids: pd.Index) -> pd.DataFrame:
        found = self._open(path, ["case", "drug"], list(OUTCOME_COLUMNS[1:]))
        case, drug = self._case_rows(path, found["case"], ids), self._drugs(path, found)
        keep = case >= 0
        sums = {name: values.numbers(found[name]) for name in ("count", "amount") if name in found}
        marks = {}
        if "label" in found:
            labels = values.binary(
                found["label"],
                values.RESISTANCE,
                "a result: 1 or R if resistant, 0 or S if susceptible, empty if untested.",
                Remedy("ignore", "If the column holds something else, list it in {}."),
            )
            self._note(path, "dropped", "rows dropped, not tested", (keep & np.isnan(labels)).sum())
            keep &= ~np.isnan(labels)
            marks["label"] = labels == 1
            if "prescribed" in found:
                marks["prescribed"] = values.flags(found["prescribed"])
        elif "count" in found:
            found["count"].refuse_rows(sums["count"] < 0, "is below zero.")
            self._note(
                path, "dropped", "rows dropped, count of 0", (keep & (sums["count"] == 0)).sum()
            )
            keep &= sums["count"] != 0
        else:
            sums["count"] = np.ones(len(case))

        kept = slice(None) if keep.all() else keep
        width = len(drug.categories) or 1
        pair, keys = pd.factorize((case * width + drug.codes)[kept])
        self._note(path, "merged", "rows merged, same case and drug", len(pair) - len(keys))
        table = {
            "case": pd.Categorical.from_codes(keys // width, ids, validate=False),
            "drug": pd.Categorical.from_codes(keys % width, dtype=drug.dtype, validate=False),
        }
        table |= {name: _sum_by(pair, numbers[kept]) for name, numbers in sums.items()}
        table |= {name: np.bincount(pair, marked[kept]) > 0 for name, marked in marks.items()}
        return pd.DataFrame(table, copy=False)

    def _events(self, path: Path, ids: pd.Index) -> pd.DataFrame:
        found = self._open(path, ["case", *EVENT_COLUMNS], [])
        case = self._case_rows(path, found["case"], ids)
        table = {"case": pd.Categorical.from_codes(case, ids, validate=False)}
        table |= {name: self._spelled(found, name) for name in EVENT_COLUMNS}
        return pd.DataFrame(table, copy=False)[case >= 0]


def _refuse_unmapped_patients(found: dict[str, Column]) -> None:
    """Left out as a mere id, such a column would let one person into both training and test."""
    for name, column in found.items():
        if PERSON.fullmatch(name) and (column.counts > 1).any():
            raise InputError(
                f"{column.file}: the column '{column.header}' seems to say which cases are the "
                f"same person. Set dataset.columns.patient={name}, or list it in dataset.ignore."
            )


def _sum_by(groups: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Sums of the known numbers, and NaN for a group that has none."""
    if (known := ~np.isnan(numbers)).all():
        return np.bincount(groups, numbers)
    sums = np.bincount(groups, np.where(known, numbers, 0))
    return np.where(np.bincount(groups, known) > 0, sums, np.nan)
