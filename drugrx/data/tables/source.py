"""`dataset=tables`."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from drugrx.data.cohort import Cohort
from drugrx.data.source import Source
from drugrx.data.sources.download import local_folder
from drugrx.data.tables.assemble import Reader
from drugrx.data.tables.attributes import AttributeType
from drugrx.data.tables.column import Style
from drugrx.data.tables.files import SUFFIXES
from drugrx.data.tables.header import header_key
from drugrx.errors import InputError, unknown
from drugrx.paths import data_dir


@dataclass(frozen=True, kw_only=True)
class Tables(Source):
    path: str | None = None
    cases: str = "cases"
    administrations: str = "administrations"
    events: str | None = "events"
    columns: dict[str, str] = field(default_factory=dict)
    numbers: list[str] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    at_discharge: list[str] = field(default_factory=list)
    unknown_cases: Literal["refuse", "drop"] = "refuse"
    merge_drugs: bool = True
    clock: Literal["calendar", "per_patient"] = "calendar"
    encoding: str = "utf-8"
    decimal: Literal["auto", "point", "comma"] = "auto"
    time_format: str | None = None
    preference: list[str] = field(default_factory=list)
    second_line: list[str] = field(default_factory=list)

    def files(self) -> list[Path]:
        if not (folder := local_folder("tables", self.path)):
            raise InputError(
                "Name the folder of your cases.csv and administrations.csv with dataset.path, "
                f"or put them in {data_dir() / 'tables'}."
            )
        names = [self.cases, self.administrations]
        if self.events and (self.events != "events" or _matches(folder, self.events)):
            names.append(self.events)
        return [_find(folder, name) for name in names]

    def read(self) -> Cohort:
        cases, administrations, *events = self.files()
        ours = {header_key(header): name for name, header in self.columns.items()}
        declared: dict[AttributeType, list[str]] = {
            "number": self.numbers,
            "category": self.categories,
        }
        reader = Reader(
            columns=self.columns,
            types={
                ours.get(header_key(header), header_key(header)): kind
                for kind, headers in declared.items()
                for header in headers
            },
            infer=True,
            style=Style(encoding=self.encoding, decimal=self.decimal, time_format=self.time_format),
            ignore=self.ignore,
            drop_unknown_cases=self.unknown_cases == "drop",
            merge_drugs=self.merge_drugs,
        )
        cohort = reader.read(cases, administrations, events[0] if events else None)
        if cohort.outcomes.empty:
            raise InputError(f"{administrations} has no row to learn from.")
        cohort = cohort.preferring(self.preference, self.second_line)
        late = _inputs(cohort, [ours.get(header_key(name), name) for name in self.at_discharge])
        return replace(cohort, about=replace(cohort.about, clock=self.clock, at_discharge=late))


def _inputs(cohort: Cohort, names: list[str]) -> list[str]:
    """The attributes and kinds of event that are meant, however they are spelled."""
    inputs = cohort.attributes + cohort.event_kinds
    for name in names:
        if header_key(name) not in map(header_key, inputs):
            raise unknown("attribute or kind of event in dataset.at_discharge:", name, inputs)
    return [name for name in inputs if header_key(name) in map(header_key, names)]


def _matches(folder: Path, name: str) -> list[Path]:
    if (folder / name).is_file():
        return [folder / name]
    names = {f"{name}{suffix}".lower() for suffix in ("", *SUFFIXES)}
    return sorted(
        file for file in folder.iterdir() if file.name.lower() in names and file.is_file()
    )


def _find(folder: Path, name: str) -> Path:
    if not (files := _matches(folder, name)):
        there = sorted(f.name for f in folder.iterdir() if f.name.lower().endswith(SUFFIXES))
        raise InputError(
            f"The folder {folder} has no table '{name}' (.csv, .xlsx or .parquet). It holds: "
            f"{', '.join(there[:20]) or 'no tables'}. Rename one, or set dataset.cases, "
            "dataset.administrations or dataset.events to its name."
        )
    if len(files) > 1:
        raise InputError(
            f"The folder {folder} has both {files[0].name} and {files[1].name}. Remove one."
        )
    return files[0]
