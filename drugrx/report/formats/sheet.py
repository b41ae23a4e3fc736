"""A table as every format shows it: final texts, run counts and numbered footnotes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from drugrx.report.blocks import Cell, Gap, Table
from drugrx.runs.store import Run


@dataclass(frozen=True)
class Entry:
    cell: Cell
    text: str
    mark: str


@dataclass(frozen=True)
class Sheet:
    table: Table
    header: list[str]
    rows: list[list[Entry]]
    notes: list[str]
    footnotes: dict[Gap, str]
    """Each footnote, with its mark."""

    @classmethod
    def of(cls, table: Table) -> "Sheet":
        rows = [[_one_line(cell) for cell in row] for row in table.rows]
        counts = [{run_count(cell.runs) for cell in row if cell.runs} for row in rows]
        by_cell = any(len(found) > 1 for found in counts)
        header, notes = list(table.header), list(table.notes)
        if by_cell:
            notes.append("The number of runs is in parentheses.")
        elif any(counts):
            header.append("Runs")
            for row, found in zip(rows, counts, strict=True):
                row.append(Cell(str(max(found, default=0))))
        footnotes: dict[Gap, str] = {}

        def entry(cell: Cell) -> Entry:
            text = cell.text + f" ({run_count(cell.runs)})" * (by_cell and bool(cell.runs))
            if cell.gap:
                text = "missing" if cell.gap.command else "n/a"
            footnote = cell.gap or (Gap(cell.note) if cell.note else None)
            mark = footnotes.setdefault(footnote, _mark(len(footnotes))) if footnote else ""
            return Entry(cell, text, mark)

        return cls(table, header, [list(map(entry, row)) for row in rows], notes, footnotes)

    @property
    def has_published(self) -> bool:
        return any(entry.cell.published for row in self.rows for entry in row)


def run_count(runs: Sequence[Run]) -> int:
    """A comparison draws on two experiments, and counts the runs of the smaller."""
    return min(Counter(run.experiment_id for run in runs).values(), default=0)


def _one_line(cell: Cell | str) -> Cell:
    cell = Cell(cell) if isinstance(cell, str) else cell
    return replace(cell, text=" ".join(cell.text.split()))


def _mark(number: int) -> str:
    """Letters, since a raised digit after a number reads as a power."""
    return chr(ord("a") + number % 26) * (1 + number // 26)
