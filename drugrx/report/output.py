"""Writing a report's files."""

import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from drugrx.plotting import save_figure
from drugrx.report.blocks import Figure, Gap, Section, Table
from drugrx.report.latex import document, table_latex
from drugrx.report.markdown import table_markdown
from drugrx.report.page import page
from drugrx.report.selection import Catalogue
from drugrx.report.sheet import Sheet, run_count
from drugrx.spreadsheet import write_csv
from hpcjobs.atomic import write_atomically

PAGE = "index.html"
LISTING = ".files"
TRACE = ("table", "row", "column", "text", "value", "sd", "published", "runs", "run_ids", "why_not")


def write_report(catalogue: Catalogue, sections: Sequence[Section], folder: Path) -> None:
    items = [item for section in sections for item in section.items]
    sheets = [Sheet.of(item) for item in items if isinstance(item, Table)]
    pictures = [name for item in items if isinstance(item, Figure) for name in _draw(item, folder)]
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


def _draw(figure: Figure, folder: Path) -> list[str]:
    if isinstance(figure.draw, Gap):
        return []
    names = [f"{figure.name}.png", f"{figure.name}.pdf"]
    save_figure(figure.draw, figure.size, [folder / name for name in names])
    return names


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
