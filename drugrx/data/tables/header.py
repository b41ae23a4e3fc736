"""Finding the wanted columns under titles, notes and other spellings."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa

from drugrx.data.spelling import spelling_key
from drugrx.errors import InputError, Remedy

HEADER_ROWS = 50


@lru_cache(maxsize=4096)
def header_key(header: str) -> str:
    """`Blood Type`, `blood-type` and `blood_type` are one header."""
    return re.sub(r"[ _-]+", "_", spelling_key(header))


@dataclass(frozen=True)
class Request:
    """The columns to read, by our names. `headers` gives the user's where they differ."""

    required: Sequence[str]
    optional: Sequence[str] = ()
    headers: Mapping[str, str] = field(default_factory=dict)
    others: bool = False
    """Also read every other column, under its own header."""
    ignore: Collection[str] = ()

    def positions(self, header: Sequence[str]) -> dict[str, int]:
        keys = [header_key(cell) for cell in header]
        free = {key: place for place, key in enumerate(keys) if key}
        for name in self.ignore:
            free.pop(header_key(name), None)
        found: dict[str, int] = {}
        # Our own name serves too, unless the user's names have claimed that column.
        for headers in (self.headers, {name: name for name in (*self.required, *self.optional)}):
            for name in (*self.required, *self.optional):
                if name not in found and header_key(headers.get(name, "")) in free:
                    found[name] = free.pop(header_key(headers[name]))
        return (free if self.others else {}) | found

    def lacking(self, header: Sequence[str]) -> list[str]:
        found = self.positions(header)
        return [name for name in self.required if name not in found]


@dataclass(frozen=True)
class Body:
    """The cells under a header, by the position of their column."""

    header: list[str]
    cells: dict[int, pa.ChunkedArray]
    rows: np.ndarray
    delimiter: str | None = None


def find_header(rows: Sequence[Sequence[str]], request: Request) -> int | None:
    """The first row that names the required columns, unless it is a lone title above another."""
    found = [i for i, row in enumerate(rows) if _may_be_header(row, request)]
    return max(found, key=lambda i: sum(map(bool, rows[i])) > 1, default=None)


def _may_be_header(row: Sequence[str], request: Request) -> bool:
    return len(row) >= len(request.required) and not request.lacking(row)


def no_header(path: Path, rows: Sequence[Sequence[str]], request: Request) -> InputError:
    if not any(map(any, rows)):
        return InputError(f"{path} is empty.")
    closest = min(rows, key=lambda row: (len(request.lacking(row)), -sum(map(bool, row))))
    names = request.lacking(closest)
    return InputError(
        f"{path} has no column {' or '.join(repr(request.headers.get(n, n)) for n in names)}. "
        f"Its header seems to be: {', '.join(filter(None, closest))[:300]}. "
        "Rename the column.",
        Remedy(f"columns.{names[0]}", "Or, for dataset=tables, map it: {}=HEADER."),
    )
