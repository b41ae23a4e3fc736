"""Stream a few columns and rows out of a large CSV file, in PhysioNet's dialect.

One thread decompresses, and one cuts the text into blocks of whole rows. Others pick the wanted
rows of each block and parse those alone, so memory follows what is kept.
"""

import csv
import os
import re
from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from numpy.typing import ArrayLike

from drugrx.data import progress
from drugrx.data.mimic.skim import skim
from drugrx.errors import InputError

ID, NUMBER, TIME = pa.int64(), pa.float64(), pa.timestamp("us")
TEXT = pa.dictionary(pa.int32(), pa.string())
BLOCK_BYTES = 4 << 20
WORKERS = min(3, os.cpu_count() or 1)  # More would wait for the decompression.
READ_AHEAD, IN_FLIGHT = 3, 6
USE_THE_ORIGINAL = "Use the file as PhysioNet provides it."


class Among:
    """Picks the rows whose id in `column` is a wanted one of `ids`, and notes which ids occur."""

    def __init__(self, column: str, ids: ArrayLike, wanted: ArrayLike | None = None) -> None:
        self.column = column
        self._ids = pd.Index(pd.unique(np.asarray(ids)))
        self._ids.get_indexer([0])  # Builds the hash table before threads share it.
        every = np.ones(len(self._ids), bool)
        self._wanted = np.append(every if wanted is None else wanted, False)
        self._seen = np.zeros(len(self._ids) + 1, bool)
        self._strays: list[int] = []

    def wants(self, ids: np.ndarray) -> np.ndarray:
        places = self._ids.get_indexer(ids)
        self._seen[places] = True
        self._strays.append(int(np.count_nonzero(places < 0)))
        return self._wanted[places]

    @property
    def seen(self) -> np.ndarray:
        return self._seen[:-1]

    @property
    def strays(self) -> int:
        """The number of rows whose id is empty or not listed."""
        return sum(self._strays)


def read_header(file: Path) -> list[str]:
    with _opened(file) as (stream, _):
        return _header(stream)


def scan(
    file: Path, columns: Mapping[str, pa.DataType], keep: Sequence[Among] = ()
) -> tuple[pa.Table, int]:
    """The rows that every filter keeps, and the number of rows in the file."""
    parts: list[pa.Table] = []
    pending: deque[Future[tuple[pa.Table, int]]] = deque()
    rows, size = 0, file.stat().st_size
    with (
        _opened(file) as (stream, raw),
        closing(_chunks(stream)) as chunks,
        ThreadPoolExecutor(WORKERS) as pool,
    ):
        header = _header(stream)
        work = partial(_read_block, header=header, columns=columns, keep=keep)

        def collect() -> None:
            nonlocal rows
            try:
                part, count = pending.popleft().result()
            except pa.ArrowInvalid as error:
                cause = _explained(str(error), header, rows)
                raise InputError(f"{file}: {cause}. {USE_THE_ORIGINAL}") from None
            parts.append(part)
            rows += count

        for block in _blocks(chunks, file):
            pending.append(pool.submit(work, block))
            progress.advance(file, raw.tell(), size)
            if len(pending) == IN_FLIGHT:
                collect()
        while pending:
            collect()
    if not rows:
        raise InputError(f"{file} has a header but no rows. Download it again.")
    return pa.concat_tables(parts), rows


@contextmanager
def _opened(file: Path) -> Iterator[tuple[BinaryIO, BinaryIO]]:
    """The file's text as bytes, and the file on disk."""
    from isal import igzip, isal_zlib

    try:
        with file.open("rb") as raw:
            yield igzip.open(raw) if file.suffix.lower() == ".gz" else raw, raw
    except EOFError:
        raise InputError(f"{file} is truncated. Download it again.") from None
    except (igzip.BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
        raise InputError(f"{file} is damaged ({error}). Download it again.") from None
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. {USE_THE_ORIGINAL}") from None
    except csv.Error:
        raise InputError(f"{file} does not end its lines with LF. {USE_THE_ORIGINAL}") from None
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None


def _header(stream: BinaryIO) -> list[str]:
    line = stream.readline(1 << 16).decode("utf-8-sig")
    return [name.strip().lower() for name in next(csv.reader([line]))]


def _chunks(stream: BinaryIO) -> Generator[bytes, None, None]:
    """Decompress ahead in a thread that does nothing else, because it sets the pace."""
    with ThreadPoolExecutor(1) as reader:
        ahead = deque(reader.submit(stream.read, BLOCK_BYTES) for _ in range(READ_AHEAD))
        while chunk := ahead.popleft().result():
            ahead.append(reader.submit(stream.read, BLOCK_BYTES))
            yield chunk


def _blocks(chunks: Iterator[bytes], file: Path) -> Iterator[memoryview]:
    """Cut at line ends outside quotes. Arrow's own reader parses each byte twice to find them."""
    is_quote, rest = np.empty(2 * BLOCK_BYTES, bool), b""
    for chunk in chunks:
        block = rest + chunk
        found = np.equal(np.frombuffer(block, np.uint8), ord('"'), out=is_quote[: len(block)])
        end = block.rfind(b"\n") + 1
        quotes = int(np.count_nonzero(found[:end]))
        while quotes % 2:
            line_start = block.rfind(b"\n", 0, end - 1) + 1
            quotes -= block.count(b'"', line_start, end)
            end = line_start
        if end:
            yield memoryview(block)[:end]
        if len(rest := block[end:]) > BLOCK_BYTES:
            break
    if len(rest) > BLOCK_BYTES or rest.count(b'"') % 2:
        raise InputError(
            f"{file} has a quote that is never closed, or is truncated. {USE_THE_ORIGINAL}"
        )
    if rest:
        yield memoryview(rest)


def _read_block(
    block: memoryview, header: list[str], columns: Mapping[str, pa.DataType], keep: Sequence[Among]
) -> tuple[pa.Table, int]:
    def mask(ids: list[np.ndarray]) -> np.ndarray:
        return np.all([among.wants(found) for among, found in zip(keep, ids, strict=True)], axis=0)

    if keep and (skimmed := skim(block, [header.index(among.column) for among in keep])):
        rows, ids = skimmed
        kept = rows.filter(mask(ids))
        try:
            return _parse(kept.buffers()[2][: kept.total_values_length], header, columns), len(rows)
        except pa.ArrowInvalid:
            pass  # Parsing the whole block fails too, and gives the right row number.
    table = _parse(pa.py_buffer(block), header, columns)
    ids = [table[among.column].fill_null(-1).to_numpy() for among in keep]
    return table.filter(mask(ids)) if keep else table, len(table)


def _parse(text: pa.Buffer, header: list[str], columns: Mapping[str, pa.DataType]) -> pa.Table:
    if not text.size:
        return pa.Table.from_batches([], pa.schema(columns))
    return pyarrow.csv.read_csv(
        text,
        pyarrow.csv.ReadOptions(column_names=header, use_threads=False, block_size=text.size + 1),
        pyarrow.csv.ParseOptions(newlines_in_values=True),
        pyarrow.csv.ConvertOptions(
            column_types=columns,
            include_columns=list(columns),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )


def _explained(message: str, header: list[str], rows_before: int) -> str:
    """Arrow's message about a block, in terms of the file."""
    place = []
    if row := re.search(r"Row #(\d+)", message):
        place.append(f"row {rows_before + int(row[1]) + 1}")
    if column := re.search(r"column #(\d+)", message):
        place.append(f"column '{header[int(column[1])]}'")
    if width := re.search(r"Expected (\d+) columns, got (\d+)", message):
        cause = f"has {width[2]} fields, not {width[1]}, so the file is truncated or edited"
    elif value := re.search(r"error to (int64|double|timestamp).*invalid value ('.*')", message):
        wanted = {"int64": "a whole number", "double": "a number"}
        cause = f"holds {value[2]}, not {wanted.get(value[1], 'a time like 2150-01-31 08:00:00')}"
    elif "UTF8" in message:
        cause = "is not UTF-8 text"
    else:
        return message
    return f"{', '.join(place)} {cause}"
