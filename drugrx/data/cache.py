"""Prepared cohorts, kept as Parquet under their fingerprints."""

import json
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock

from drugrx.data.cohort import Cohort
from drugrx.data.source import Source
from drugrx.errors import InputError
from drugrx.fingerprint import code_fingerprint, digest
from drugrx.paths import results_dir
from hpcjobs.atomic import atomic_folder, write_atomically


def cohort_folder(fingerprint: str) -> Path:
    return results_dir() / "cohorts" / fingerprint


def prepare_cohort(source: Source) -> str:
    """Read a source unless its files, settings and reader are unchanged. Give its fingerprint."""
    return prepare_with_flow(source)[0]


def prepare_with_flow(source: Source) -> tuple[str, list[tuple[str, int]]]:
    """The flow belongs to the source, since other files or settings can give the same cohort."""
    reader = type(source)
    stamps = [(file.resolve(), file.stat()) for file in source.files()]
    key = digest(
        [
            reader.__qualname__,
            code_fingerprint(reader.__module__),
            asdict(source),
            # A copy can restore the size and modification time of a file, but not its change time.
            [(file, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in stamps],
        ]
    )
    pointer = results_dir() / "cache" / f"{key}.json"
    pointer.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(pointer.with_suffix(".lock")):
        found = json.loads(pointer.read_bytes()) if pointer.exists() else None
        if not (found and cohort_folder(found[0]).exists()):
            cohort = source.read()
            found = [keep(cohort), cohort.about.flow]
            write_atomically(pointer, json.dumps(found))
    return found[0], [(step, rows) for step, rows in found[1]]


def keep(cohort: Cohort) -> str:
    if not cohort_folder(cohort.fingerprint).exists():
        with atomic_folder(cohort_folder(cohort.fingerprint)) as folder:
            cohort.save(folder)
    return cohort.fingerprint


def open_cohort(fingerprint: str) -> Cohort:
    folder = cohort_folder(fingerprint)
    try:
        return Cohort.load(folder)
    except (OSError, ValueError) as error:
        raise InputError(
            f"The prepared cohort {folder} is missing or damaged ({error}). "
            "Remove that folder and run `drugrx prepare` on its data set."
        ) from error
