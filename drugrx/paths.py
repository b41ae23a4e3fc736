"""The two folders that drugrx uses."""

import os
from pathlib import Path


def data_dir() -> Path:
    """One folder per data set. It is only ever read."""
    return Path(os.environ.get("DRUGRX_DATA") or "data").expanduser().absolute()


def results_dir() -> Path:
    """Everything that is written, downloads and caches included."""
    return Path(os.environ.get("DRUGRX_RESULTS") or "results").expanduser().absolute()
