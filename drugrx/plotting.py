"""The look of every figure: journal sizes, embedded fonts and colours for colour-blind readers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpcjobs.atomic import atomic_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAGE = 7.0  # the width of a journal's two columns, in inches

# Okabe and Ito's palette.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, YELLOW, BLACK = "#CC79A7", "#56B4E9", "#F0E442", "#000000"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK, YELLOW)
GREY = "#707070"

STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titlelocation": "left",
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "figure.labelsize": 8,
    "figure.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.prop_cycle": f"cycler(color={list(PALETTE)})",
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "text.parse_math": False,  # a $ in a drug's name is a $
}
FILE_OPTIONS: dict[str, Any] = {  # without dates, the same figure gives the same bytes
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": {"Date": None}},
    "png": {"pil_kwargs": {"compress_level": 2}},
}


def save_figure(
    draw: Callable[[Figure], None],
    size: tuple[float, float],
    paths: Iterable[Path],
    dpi: int = 300,
) -> None:
    """Let `draw` fill a figure once, and write it in the format that each path's suffix names."""
    import matplotlib.style
    from matplotlib.figure import Figure

    with matplotlib.style.context(["default", STYLE]):
        figure = Figure(size, dpi, layout="constrained")
        draw(figure)
        # Laid out once, here. With any engine left on, each file would be drawn twice.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        figure.set_layout_engine(None)
        for path in paths:
            kind = path.suffix[1:].lower()
            with atomic_file(path) as draft:
                figure.savefig(draft, format=kind, dpi=dpi, **FILE_OPTIONS.get(kind, {}))


def shortened(name: str, most: int = 28) -> str:
    """A user's text as one line that fits beside an axis."""
    name = " ".join(name.split())
    return name if len(name) <= most else f"{name[: most - 1]}…"
