"""The folders that drugrx uses."""

import os
from pathlib import Path

from drugrx.errors import InputError


def data_dir() -> Path:
    """One folder per data set. It is only ever read."""
    return Path(os.environ.get("DRUGRX_DATA") or "data").expanduser().absolute()


def results_dir() -> Path:
    """Everything that is written, downloads and caches included."""
    return Path(os.environ.get("DRUGRX_RESULTS") or "results").expanduser().absolute()


def conf_dirs() -> list[Path]:
    """The user's own folders of models, data sets and clusters."""
    folders = [Path(f) for f in os.environ.get("DRUGRX_CONF", "").split(os.pathsep) if f]
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"The config folder {folder} does not exist.")
    return [folder.absolute() for folder in folders]
