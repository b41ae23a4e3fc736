"""Working through a matrix a few rows at a time, which bounds the memory of a step."""

from collections.abc import Iterator

CELLS_PER_CHUNK = 4_000_000


def chunks(rows: int, width: float = 1, cells: int = CELLS_PER_CHUNK) -> Iterator[slice]:
    """Slices of a [rows, width] matrix, each of at most `cells` cells or else of one row."""
    step = max(1, int(cells / max(width, 1)))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))
