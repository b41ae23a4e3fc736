"""The parts of the report, in order."""

from collections.abc import Callable, Iterable

from drugrx.report.blocks import Section
from drugrx.report.selection import Catalogue

SECTIONS: list[Callable[[Catalogue], Iterable[Section]]] = []


def sections(catalogue: Catalogue) -> list[Section]:
    return [section for build in SECTIONS for section in build(catalogue)]
