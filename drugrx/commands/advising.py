"""What `predict` and `review` share."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from drugrx.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from drugrx.clinical import Advisor, Cases


class Decimal(StrEnum):
    auto = "auto"
    point = "point"
    comma = "comma"


RunName = Annotated[str, typer.Argument(help="A run's folder, or the start of its id.")]
CaseFile = Annotated[Path, typer.Argument(help="A row per case: `case` and the run's attributes.")]
EventFile = Annotated[Path | None, typer.Option(help="The cases' events: case, kind, code.")]
AsCsv = Annotated[bool, typer.Option("--csv", help="Print every row, as CSV.")]
AllowProtected = Annotated[
    bool,
    typer.Option(
        "--allow-protected",
        help="For research: accept a run that uses ethnicity, religion or the like.",
    ),
]
Encoding = Annotated[str | None, typer.Option(help="Of the files, if not as in training.")]
DecimalMark = Annotated[Decimal | None, typer.Option(help="For numbers such as 1.234.")]
TimeFormat = Annotated[str | None, typer.Option(help="For dates such as 01/02/2024: %d/%m/%Y.")]
OPTIONS = {"encoding": "--encoding", "decimal": "--decimal", "time_format": "--time-format"}


def open_advisor(run: str, allow_protected: bool) -> Advisor:
    from drugrx.clinical import Advisor

    return Advisor(run, allow_protected=allow_protected)


def read_cases(advisor: Advisor, *files: Path | None, **style: str | None) -> Cases:
    """A remedy is a setting of a data set. It is offered only where it is an option here."""
    try:
        return advisor.read(*files, **{k: str(v) for k, v in style.items() if v})  # type: ignore[arg-type]
    except InputError as error:
        if not error.remedy:
            raise
        option = OPTIONS.get(error.remedy.setting)
        advice = f" {error.remedy.under(option)}" if option else ""
        raise InputError(error.fault + advice) from error


def tell(notices: Iterable[str]) -> None:
    print("\n".join(notices), file=sys.stderr)


def show(table: pd.DataFrame, csv: bool) -> None:
    from drugrx.commands.printing import readable, write_table

    if csv:
        write_table(table, sys.stdout.buffer)
    elif len(table):
        print(readable(table))
