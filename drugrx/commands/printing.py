"""Tables as CSV that is quick to write by the million rows, and as text for a terminal."""

import re
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from drugrx.commands.results import aligned
from drugrx.spreadsheet import as_text

MOST_SHOWN = 200
DECIMALS = 6
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def write_table(table: pd.DataFrame, stream: BinaryIO) -> None:
    columns, quoted = {}, False
    for name, values in table.items():
        if pd.api.types.is_numeric_dtype(values):
            single = values.dtype == "float32"  # else 0.1 would be written as 0.10000000149
            columns[name] = pa.array(values.round(DECIMALS) if single else values)
        else:
            coded = values.astype("category").cat
            texts = [str(as_text(text)) for text in coded.categories.tolist()]
            quoted |= bool(re.search(r'[",\r\n]', "".join(texts)))
            codes = pa.array(coded.codes.to_numpy(), mask=coded.codes.to_numpy() < 0)
            columns[name] = pa.DictionaryArray.from_arrays(codes, pa.array(texts, pa.string()))
    stream.write(",".join(table.columns).encode() + b"\n")
    options = pyarrow.csv.WriteOptions(
        include_header=False, quoting_style="needed" if quoted else "none"
    )
    pyarrow.csv.write_csv(pa.table(columns), stream, options)


def readable(table: pd.DataFrame) -> str:
    """Aligned text of the first rows, without the columns that are empty in them."""
    shown = table.head(MOST_SHOWN)
    columns = {
        str(name): [_cell(str(name), value) for value in values] for name, values in shown.items()
    }
    for name in [name for name in columns if name.startswith("reason_")]:
        reasons = zip(columns.pop(name.replace("reason", "effect")), columns[name], strict=True)
        columns[name] = [f"{effect} {reason}".strip() for effect, reason in reasons]
    filled = [[name, *cells] for name, cells in columns.items() if any(cells)]
    lines = aligned([list(row) for row in zip(*filled, strict=True)])
    rest = len(table) - len(shown)
    return lines + f"\n... and {rest:,} more rows. --csv prints them all." * (rest > 0)


def _cell(name: str, value: object) -> str:
    if pd.isna(value):
        return ""
    if not isinstance(value, float):
        return _CONTROL.sub(" ", str(value))
    if name.startswith("effect"):
        return f"{value:+.3f}"
    return format(value, ".2g" if 0 < value < 0.001 else ".1f" if name == "expected" else ".3f")
