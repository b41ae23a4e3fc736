"""Writing a report's files."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from drugrx.report.blocks import Figure, Gap, Section, Table
from drugrx.report.formats.latex import document, table_latex
from drugrx.report.formats.markdown import table_markdown
from drugrx.report.formats.page import page
from drugrx.report.formats.sheet import Sheet, run_count
from drugrx.report.selection import Catalogue
from drugrx.spreadsheet import write_csv
from hpcjobs.atomic import write_atomically

PAGE = "index.html"
MOST_WORKERS = 4
LISTING = ".files"
TRACE = ("table", "row", "column", "text", "value", "sd", "published", "runs", "run_ids", "why_not")

_inherited: list[Figure] = []


def write_report(catalogue: Catalogue, sections: Sequence[Section], folder: Path) -> None:
    items = [item for section in sections for item in section.items]
    sheets = [Sheet.of(item) for item in items if isinstance(item, Table)]
    pictures = _draw_all([item for item in items if isinstance(item, Figure)], folder)
    texts = {
        "cells.csv": _csv([TRACE, *(row for sheet in sheets for row in _trace(sheet))]),
        "report.tex": document(sections),
        PAGE: page(catalogue, sections, folder),
    }
    for sheet in sheets:
        name = sheet.table.name
        texts[f"{name}.tex"] = table_latex(sheet)
        texts[f"{name}.md"] = table_markdown(sheet) + "\n"
        texts[f"{name}.csv"] = _csv(_rows(sheet))
    for name, text in texts.items():
        write_atomically(folder / name, text)
    _remove_outdated(folder, {*texts, *pictures})


def _draw_all(figures: list[Figure], folder: Path) -> list[str]:
    """On forked workers, which inherit the figures: their closures cannot be pickled."""
    workers = min(MOST_WORKERS, os.cpu_count() or 1)
    with ProcessPoolExecutor(workers, get_context("fork"), _inherited.extend, (figures,)) as pool:
        drawn = pool.map(partial(_draw, folder=folder), range(len(figures)))
        return [name for names in drawn for name in names]


def _draw(index: int, folder: Path) -> list[str]:
    figure = _inherited[index]
    paths = [folder / f"{figure.name}.{kind}" for kind in ("png", "pdf")]
    return [path.name for path in figure.save(paths)]


def _remove_outdated(folder: Path, written: set[str]) -> None:
    """An earlier report's files must not pass for this one's. The user's own files stay."""
    listing = folder / LISTING
    earlier = listing.read_text().splitlines() if listing.exists() else []
    for path in folder.iterdir():
        if path.name in earlier and path.name not in written:
            path.unlink()
    write_atomically(listing, "\n".join(sorted(written)))


def _csv(rows: Iterable[Iterable[object]]) -> str:
    stream = io.StringIO()
    write_csv(stream, rows)
    return "\ufeff" + stream.getvalue()  # without the mark, Excel garbles ±


def _rows(sheet: Sheet) -> Iterator[list[str]]:
    yield [*sheet.header, "Data", "Notes"]
    for row in sheet.rows:
        notes = dict.fromkeys(_why_not(entry.cell.gap) or entry.cell.note for entry in row)
        yield [*(entry.text for entry in row), sheet.table.source, " ".join(filter(None, notes))]


def _trace(sheet: Sheet) -> Iterator[list[object]]:
    table = sheet.table
    for row in sheet.rows:
        label = ", ".join(entry.text for entry in row[: table.labels])
        for column, cell in zip(table.header, (entry.cell for entry in row), strict=False):
            if cell.runs or cell.gap:
                values = [cell.text, cell.value, cell.sd, cell.published]
                runs = [run_count(cell.runs), " ".join(run.id for run in cell.runs)]
                yield [table.name, label, column, *values, *runs, _why_not(cell.gap)]


def _why_not(gap: Gap | None) -> str:
    return gap.reason + f" Run {gap.command}" * bool(gap.command) if gap else ""
