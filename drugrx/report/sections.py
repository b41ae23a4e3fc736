"""The parts of the report, in order."""

from collections.abc import Callable, Iterable

from drugrx.report.blocks import Section, Table
from drugrx.report.leaderboard import leaderboard, other_cohorts
from drugrx.report.paper.sections import paper
from drugrx.report.prescription.sections import prescription
from drugrx.report.resistance import resistance
from drugrx.report.selection import Catalogue

SECTIONS: list[Callable[[Catalogue], Iterable[Section]]] = [
    paper,
    leaderboard,
    prescription,
    resistance,
]


def sections(catalogue: Catalogue) -> list[Section]:
    """A cohort with a model that none of them shows gets leaderboards of its own, at the end."""
    built = [section for build in SECTIONS for section in build(catalogue)]
    tables = [item for section in built for item in section.items if isinstance(item, Table)]
    ids = {run.experiment_id for table in tables for cell in table.cells for run in cell.runs}
    others = [
        data
        for data in catalogue.cohorts
        if data is not catalogue.main
        and {one.model for one in data.experiments}
        > {one.model for one in data.experiments if one.experiment_id in ids}
    ]
    return [*built, *other_cohorts(others)]
