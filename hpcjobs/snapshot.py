"""Copies of the code, so that an edit cannot change a job that is waiting in the queue."""

import hashlib
import importlib.util
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from hpcjobs.atomic import atomic_folder, remove_drafts
from hpcjobs.cluster import ClusterError
from hpcjobs.damage import discard, make_folder, warn_once

_LIMIT_MB = 200


class Snapshot:
    """The files of some top-level packages as they are now. Equal content shares one folder."""

    def __init__(self, packages: Iterable[str], store: Path) -> None:
        self.files: dict[Path, bytes] = {}
        digest = hashlib.sha256()
        for package in sorted(set(packages)):
            files = dict(_files(package))
            if sum(file.stat().st_size for file in files.values()) > _LIMIT_MB * 2**20:
                raise ClusterError(
                    f"The package '{package}' is copied for queued jobs, but holds more than "
                    f"{_LIMIT_MB} MB. Move data and results out of its folder."
                )
            for name, file in sorted(files.items()):
                self.files[name] = file.read_bytes()
                digest.update(bytes(name) + hashlib.sha256(self.files[name]).digest())
        self.folder = store / digest.hexdigest()[:16]

    def write(self) -> None:
        """Unless a whole copy is there. Only one process may write at a time."""
        make_folder(self.folder.parent)
        remove_drafts(self.folder)
        stored = {file.relative_to(self.folder): file.read_bytes() for file in _walk(self.folder)}
        if stored == self.files:
            return
        if self.folder.exists():
            warn_once(f"The copy of the code in {self.folder} is damaged, and is written again.")
        discard(self.folder)
        with atomic_folder(self.folder) as draft:
            for name, content in self.files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_bytes(content)


def _files(package: str) -> Iterator[tuple[Path, Path]]:
    """Each file's place in the copy, and its place now."""
    spec = importlib.util.find_spec(package)
    if spec is None:
        raise ClusterError(f"Cannot find the package '{package}' to copy it for queued jobs.")
    if spec.submodule_search_locations is None and spec.origin:
        yield Path(Path(spec.origin).name), Path(spec.origin)
    # Reversed, so that the part of a namespace package that Python prefers comes last and wins.
    for root in reversed(list(spec.submodule_search_locations or [])):
        yield from ((package / file.relative_to(root), file) for file in _walk(Path(root)))


def _walk(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        files = (Path(folder, name) for name in names if not name.startswith("."))
        yield from filter(Path.is_file, files)
