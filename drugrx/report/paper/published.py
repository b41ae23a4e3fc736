"""The paper's own figures."""

from collections.abc import Sequence
from functools import cache
from itertools import zip_longest
from pathlib import Path

import yaml

from drugrx.report.blocks import Cell, Table
from drugrx.report.selection import Pick

FIVE = ("auc_roc", "auc_pr", "f1_macro", "f1_weighted", "accuracy")
FROM_TABLE_4 = "Those of the GCN are from the paper's Table 4 and prose."


def published(table: str, row: object) -> list[str]:
    return [text.replace("±", " ± ") for text in _tables()[table].get(row, "").split()]


def published_rows(table: str) -> list[str]:
    return list(_tables()[table])


def beside(pick: Pick, measures: Sequence[str], theirs: Sequence[str]) -> list[Cell]:
    """A cell for each measure, with the paper's figure where it has one."""
    return [pick.cell(name, text) for name, text in zip_longest(measures, theirs, fillvalue="")]


def as_published(table: str, header: Sequence[str]) -> Table:
    rows = [[*row.split("/"), *published(table, row)] for row in published_rows(table)]
    return Table(
        name=table,
        title=f"Table {int(table[-2:])} as published",
        source="MIMIC-III, in the authors' own runs",
        header=header,
        rows=rows,
        labels=1 + published_rows(table)[0].count("/"),
    )


@cache
def _tables() -> dict[str, dict]:
    return yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
