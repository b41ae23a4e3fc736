"""Getting past damaged and stray files in a folder that a program keeps for itself."""

import secrets
import shutil
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import FileLock


@cache
def warn_once(line: str) -> None:
    print(line, file=sys.stderr)


def discard(path: Path) -> None:
    """Remove whatever is there. Only for what can be made again."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()


def make_folder(folder: Path) -> Path:
    """A file of that name may be somebody's own, so it is moved aside."""
    if folder.is_file():
        aside = folder.with_name(f"{folder.name}.stray-{secrets.token_hex(3)}")
        with suppress(FileNotFoundError):  # another process was quicker
            folder.rename(aside)
            warn_once(f"A file was in the place of the folder {folder}. It is now {aside.name}.")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def lock_at(path: Path) -> FileLock:
    if path.is_dir():
        discard(path)
    return FileLock(path)
