"""CSV files, with any common delimiter."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from drugrx.data.tables.header import HEADER_ROWS, Body, Request, find_header, no_header
from drugrx.errors import InputError

HEAD_CHARACTERS = 100_000
TEXT = pa.dictionary(pa.int32(), pa.string())


def read_delimited(path: Path, request: Request, encoding: str) -> Body:
    try:
        with io.TextIOWrapper(pa.input_stream(path), encoding, newline="") as text:
            head = text.read(HEAD_CHARACTERS).removeprefix("\ufeff")
    except LookupError as error:
        raise InputError(f"dataset.encoding: {error}.") from error
    if "\0" in head:
        raise UnicodeError
    heads = {mark: list(islice(_records(head, mark), HEADER_ROWS)) for mark in ",;\t|"}
    splits = {mark: [cells for cells, _ in records] for mark, records in heads.items()}
    starts = {m: at for m, rows in splits.items() if (at := find_header(rows, request)) is not None}
    if not starts:
        raise no_header(path, [row for rows in splits.values() for row in rows], request)
    delimiter = max(starts, key=lambda mark: len(splits[mark][starts[mark]]))
    header, lines = heads[delimiter][starts[delimiter]]
    places = {*request.positions(header).values(), len(header) - 1}
    names = [str(place) for place in range(len(header))]
    misshapen: list[arrow_csv.InvalidRow] = []

    def skip_if_blank(row: arrow_csv.InvalidRow) -> str:
        misshapen.append(row)
        return "error" if row.text.replace(delimiter, "").strip() else "skip"

    def parse(careful: bool) -> pa.Table:
        # Only the single-threaded parser knows the number of a row.
        return arrow_csv.read_csv(
            path,
            arrow_csv.ReadOptions(
                use_threads=not careful,
                block_size=1 << 22,
                skip_rows=lines,
                column_names=names,
                encoding=encoding,
            ),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=skip_if_blank if careful else None,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, TEXT), include_columns=list(map(str, places))
            ),
        )

    if len(head.splitlines()) <= lines and len(head) < HEAD_CHARACTERS - 1:
        return Body(header, dict.fromkeys(places, pa.chunked_array([], TEXT)), np.arange(0))
    try:
        table = parse(careful=False)
    except pa.ArrowInvalid:
        try:
            table = parse(careful=True)
        except pa.ArrowInvalid as error:
            if "Expected" not in str(error):
                raise
            row = misshapen[-1]
            raise InputError(
                f"{path}, row {row.number} has {row.actual_columns} cells, but the header has "
                f"{len(header)}: {row.text[:80]!r}. Remove a note or a stray {delimiter!r}, and "
                f"put quotes around a value that holds one."
            ) from error
    rows = np.arange(len(table) + len(misshapen), dtype=np.int32)
    rows = np.delete(rows, [row.number - lines - 1 for row in misshapen]) + lines + 1
    _refuse_open_quote(path, table[names[-1]], rows, delimiter * (len(header) - 1))
    return Body(header, {place: table[str(place)] for place in places}, rows, delimiter)


def _records(head: str, delimiter: str) -> Iterator[tuple[list[str], int]]:
    """Each row's cells, with the number of lines up to its end."""
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter, skipinitialspace=True)
    return ((cells, reader.line_num) for cells in reader)


def _refuse_open_quote(path: Path, last: pa.ChunkedArray, rows: np.ndarray, marks: str) -> None:
    """An unclosed quote in the last column swallows the rows after it without a parse error."""
    whole_row = "[\r\n]" + "".join(f"[^\r\n]*[{mark}]" for mark in marks[:100])
    for chunk in last.chunks:
        swallowed = pc.match_substring_regex(chunk.dictionary, whole_row)
        if pc.any(swallowed).as_py():
            row = rows[pc.index(swallowed.take(chunk.indices), True).as_py()]
            raise InputError(
                f'{path}, row {row}: a quote (") opens and runs on into the next rows.'
            )
        rows = rows[len(chunk) :]
