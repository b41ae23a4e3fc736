"""Read the id columns of a block of CSV rows without parsing the rest of each row.

A cohort needs few of a table's rows, and parsing the others would take longer than decompressing
them. Ids come first in MIMIC's rows, so bit masks of the commas and quotes are enough to find them.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

ONE = np.uint64(1)
EVERY_BYTE = 0x0101010101010101


def skim(block: memoryview, columns: list[int]) -> tuple[pa.Array, list[np.ndarray]] | None:
    """The block's rows as bytes, and the ids in these columns, with -1 for an empty one.

    None unless every row is one whole line in which each id has at most eight digits, comes before
    any quote and is followed by a comma within about 57 bytes.
    """
    text = np.frombuffer(block, np.uint8)
    breaks, commas, quotes = _bits(text, b'\n,"')
    marked = np.flatnonzero(breaks != 0)  # Eight times fewer to search than the text's bytes.
    if text[-1] != ord("\n") or np.bitwise_count(breaks[marked]).max() > 1:
        return None
    ends = 8 * marked + _lowest(breaks[marked].astype(np.uint64)) + 1
    starts = np.append(0, ends[:-1])
    if _inside_quotes(quotes, ends).any():
        return None
    ahead, first_quote = _bits_from(commas, starts), _lowest(_bits_from(quotes, starts))
    limit = np.minimum(first_quote, ends - starts)
    ids, field_end = {}, np.full(len(starts), -1)
    for column in range(max(columns) + 1):
        field_start, field_end = field_end + 1, _lowest(ahead)
        ahead &= ahead - ONE
        if column in columns:
            if (field_end >= limit).any():
                return None
            if (found := _numbers(text, starts + field_start, field_end - field_start)) is None:
                return None
            ids[column] = found
    offsets = pa.py_buffer(np.append(0, ends).astype(np.int32))
    rows = pa.Array.from_buffers(pa.binary(), len(ends), [None, offsets, pa.py_buffer(block)])
    return rows, [ids[column] for column in columns]


def _bits(text: np.ndarray, characters: bytes) -> Iterator[np.ndarray]:
    """For each character, a bit per byte of the text, padded to whole words and one more."""
    # Arrow's pool reuses memory, where NumPy would fault in new pages for every block.
    found = np.frombuffer(pa.allocate_buffer(len(text) // 64 * 64 + 128), bool)
    found[len(text) :] = False
    for character in characters:
        np.equal(text, character, out=found[: len(text)])
        yield np.packbits(found, bitorder="little")


def _words(data: np.ndarray) -> np.ndarray:
    """The eight bytes from each position on, as one number."""
    return np.ndarray(len(data) - 7, "<u8", data, strides=(1,))


def _bits_from(bits: np.ndarray, places: np.ndarray) -> np.ndarray:
    return _words(bits)[places >> 3] >> (places & 7).astype(np.uint64)


def _lowest(words: np.ndarray) -> np.ndarray:
    """The position of the lowest set bit, or 64."""
    return np.bitwise_count(~words & (words - ONE)).astype(np.int64)


def _inside_quotes(quotes: np.ndarray, places: np.ndarray) -> np.ndarray:
    words, word = quotes.view("<u8"), places >> 6
    after = words[word] >> (places & 63).astype(np.uint64)
    return np.bitwise_count(np.bitwise_xor.accumulate(words)[word] ^ after) & 1


def _numbers(text: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray | None:
    if lengths.max() > 8 or starts[-1] + 8 > len(text):
        return None
    # A digit per byte, with the shift pushing out what follows and bringing in leading zeros.
    digits = (_words(text)[starts] ^ ord("0") * EVERY_BYTE) << (64 - 8 * lengths).astype(np.uint64)
    if np.bitwise_or.reduce((digits + 0x76 * EVERY_BYTE) | digits) & 0x80 * EVERY_BYTE:
        return None  # A byte above 9.
    digits = (digits * 10 + (digits >> 8)) & 0x00FF00FF00FF00FF
    digits = (digits * 100 + (digits >> 16)) & 0x0000FFFF0000FFFF
    digits = (digits * 10000 + (digits >> 32)) & 0xFFFFFFFF
    return np.where(lengths > 0, digits.view(np.int64), -1)
