"""A researcher's folder: their own model, its helper and settings, and a hospital's tables."""

import csv
import io
import multiprocessing
import os
import signal
import sys
from contextlib import redirect_stderr, redirect_stdout

from typer.testing import CliRunner

import drugrx.commands.work  # noqa: F401 (imported once, for every launch)
from drugrx.cli import app
from drugrx.commands.sweep import sweep
from drugrx.errors import InputError
from tests.clinical import hospital

MODEL = """
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import expit

import desk_helper
from drugrx.models.base import Model
from drugrx.models.features import case_features


@dataclass(kw_only=True)
class Mine(Model):
    penalty: float = 1.0
    prior: str | None = None

    def fit(self, task, session):
        with open(os.environ["FITS"], "a") as log:
            log.write("x")
        if str(os.path.getsize(os.environ["FITS"])) == os.environ.get("INTERRUPT_AT"):
            os.kill(os.getppid(), signal.SIGINT)
            time.sleep(60)
        x = case_features(task.train.records).toarray()
        penalty = self.penalty * (float(Path(self.prior).read_text()) if self.prior else 1)
        gram = x.T @ x + penalty * np.eye(x.shape[1])
        self.arrays["weights"] = np.linalg.solve(gram, x.T @ task.train.positive.toarray())

    def score_chunk(self, records):
        return expit(desk_helper.squash(case_features(records) @ self.arrays["weights"]))
"""
GOOD, BAD = "4 * x - 2", "2 - 4 * x"


class Desk:
    def __init__(self, folder, monkeypatch):
        self.folder, self.log = folder, folder / "fits"
        (folder / "conf/model").mkdir(parents=True)
        (folder / "desk_model.py").write_text(MODEL)
        self.log.touch()
        self.arrange()
        monkeypatch.chdir(folder)
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setattr(sys, "dont_write_bytecode", True)  # edits come within one second
        monkeypatch.setenv("DRUGRX_CONF", str(folder / "conf"))
        monkeypatch.setenv("FITS", str(self.log))

    def arrange(self, squash=GOOD, penalty=1, data=0):
        (self.folder / "desk_helper.py").write_text(f"def squash(x):\n    return {squash}\n")
        settings = f"_target_: desk_model.Mine\npenalty: {penalty}\nprior: null\n"
        (self.folder / "conf/model/mine.yaml").write_text(settings)
        hospital.save(self.folder / "tables", **hospital.simulate(150, data))

    @property
    def fits(self):
        return self.log.stat().st_size

    def launch(self, typed="", interrupt_after=None):
        """What the launcher prints, or None if Ctrl-C came after so many runs."""
        usual = ["dataset=tables", "dataset.path=tables", "model=mine", "holdout=patients"]
        keys = {argument.partition("=")[0] for argument in typed.split()}
        usual = [argument for argument in usual if argument.partition("=")[0] not in keys]
        if "+experiment" in keys:
            usual.remove("model=mine")

        def launcher():
            if interrupt_after is not None:
                os.environ["INTERRUPT_AT"] = str(self.fits + interrupt_after + 1)
            sweep([*usual, *typed.split(), "cluster.workers=1", "wandb.mode=disabled"])

        return in_a_new_process(launcher)


def in_a_new_process(function):
    """What it prints. It imports the user's files anew, and drugrx is loaded already."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()

    def run():
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell ignores it
        try:
            with redirect_stdout(io.StringIO()) as out, redirect_stderr(out):
                function()
            theirs.send(out.getvalue())
        except KeyboardInterrupt:
            theirs.send(None)
        except InputError as error:
            theirs.send(error)

    process = context.Process(target=run)
    process.start()
    theirs.close()
    answer = ours.recv()
    process.join()
    if isinstance(answer, InputError):
        raise answer
    return answer


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def rows(*arguments):
    """Of a command's CSV, by default that of `drugrx results`."""
    printed = command(*(arguments or ["results"]), "--csv").stdout
    return list(csv.DictReader(io.StringIO(printed)))
