"""`drugrx review`."""

from pathlib import Path
from typing import Annotated

import typer

from drugrx.commands import advising


def review(
    run: advising.RunName,
    cases: advising.CaseFile,
    administrations: Annotated[Path, typer.Argument(help="The drugs given: case, drug.")],
    events: advising.EventFile = None,
    alert_rate: Annotated[
        float, typer.Option(help="Alerts of each kind per given drug, from 0.001 to 0.5.")
    ] = 0.05,
    everything: Annotated[bool, typer.Option("--all", help="List the usual drugs too.")] = False,
    csv: advising.AsCsv = False,
    allow_protected: advising.AllowProtected = False,
    encoding: advising.Encoding = None,
    decimal: advising.DecimalMark = None,
    time_format: advising.TimeFormat = None,
) -> None:
    """Flag given drugs that are unusual for the patient, and likely omissions."""
    advisor = advising.open_advisor(run, allow_protected)
    style = {"encoding": encoding, "decimal": decimal, "time_format": time_format}
    found = advising.read_cases(advisor, cases, administrations, events, **style)
    advice = advisor.review(found, alert_rate, everything)
    advising.tell(advice.notices)
    advising.show(advice.table, csv)
