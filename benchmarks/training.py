"""`model=ours` beside plain PyG: one fit, and ten seeds from command start to stored results."""

import argparse
import json
import os
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

from benchmarks import plain_pyg
from benchmarks.timing import python, row, table
from drugrx.data.cache import cohort_folder, open_cohort, prepare_cohort
from drugrx.evaluation.folds import Fold
from drugrx.evaluation.splits import Protocol, assign
from drugrx.models.base import Session
from drugrx.models.ours import Ours
from drugrx.runs.planning.config import source_from
from drugrx.runs.store import stored_runs

SEEDS, REPEATS = 10, 3


def one_fit(fold: Fold, threads: int) -> None:
    ours, plain = [], []
    for seed in range(REPEATS):
        started = time.perf_counter()
        Ours().fit(fold.task, Session(seed=seed, threads=threads))
        ours.append(time.perf_counter() - started)
        torch.set_num_threads(threads)
        started = time.perf_counter()
        plain_pyg.fit(fold, seed)
        plain.append(time.perf_counter() - started)
    compare(f"200 epochs, {threads} thread(s)", statistics.median(ours), statistics.median(plain))


def ten_seeds(overrides: list[str], cohort: Path, out: Path, cores: int) -> None:
    ours = python("-m", "drugrx.launch", *overrides, "device=cpu", f"seed=range({SEEDS})")

    def plain_run(seed: int) -> float:
        return python("-m", "benchmarks.plain_pyg", cohort, seed, out, OMP_NUM_THREADS=1).gigabytes

    started = time.perf_counter()
    with ThreadPoolExecutor(cores) as pool:
        memory = max(pool.map(plain_run, range(SEEDS)))
    compare(f"{SEEDS} seeds, {cores} cores", ours.seconds, time.perf_counter() - started)
    row(["Peak memory of a process", f"{ours.gigabytes:.2f} GB", f"{memory:.2f} GB", ""])
    sides = (
        [run.metrics for run in stored_runs()],
        [json.loads(file.read_text()) for file in out.glob("*.json")],
    )
    aucs = (statistics.fmean(found["auc_roc"] for found in side) for side in sides)
    row(["Mean test AUC-ROC", *(f"{auc:.3f}" for auc in aucs), ""])


def compare(job: str, ours: float, plain: float) -> None:
    row([job, f"{ours:.2f} s", f"{plain:.2f} s", f"{plain / ours:.1f}×"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", default=["dataset=paper"])
    overrides, cores = parser.parse_args().overrides, os.cpu_count() or 1
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DRUGRX_RESULTS"] = folder
        data = prepare_cohort(source_from(overrides))
        cohort = open_cohort(data)
        table(" ".join(overrides), "drugrx", "plain PyG", "speed-up")
        ten_seeds(overrides, cohort_folder(data), Path(folder), cores)
        for threads in sorted({1, cores}):
            one_fit(Fold.of(cohort, assign(cohort, Protocol())), threads)


if __name__ == "__main__":
    main()
