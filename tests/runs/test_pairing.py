import csv
import io
import math

import numpy as np
import pytest
from typer.testing import CliRunner

from drugrx.cli import app
from drugrx.commands.work import work
from drugrx.errors import InputError
from drugrx.evaluation.comparison import paired_difference
from drugrx.runs.launches import keep_launch
from drugrx.runs.names import resolve
from drugrx.runs.pairing import lead_of
from drugrx.runs.planning.config import points
from drugrx.runs.planning.plan import plan
from drugrx.runs.store import stored_runs

SMALL = ["dataset.cases=200", "dataset.drugs=10", "dataset.drugs_per_case=3"]


def launched(*overrides):
    planned = plan(points([*SMALL, *overrides, "wandb.mode=disabled"]))
    keep_launch(planned.pointers)
    for job in planned.jobs:
        work(job.payload)
    return resolve(planned.pointers, stored_runs())[0]


def values(experiment):
    return np.array([run.metrics["auc_roc"] for run in experiment.runs])


def command(*arguments):
    return CliRunner().invoke(app, ["compare", *arguments], catch_exceptions=False).stdout


def test_only_shared_seeds_are_paired_and_an_ablation_may_differ():
    a = launched("model=logistic", "seed=0..3")
    b = launched("model=logistic", "seed=3,2,1,7", "subset.without=[age]")
    expected = values(a)[[1, 2, 3]] - values(b)[[0, 1, 2]]
    assert lead_of(a, b, "auc_roc") == paired_difference(expected.tolist(), 0.2)


@pytest.mark.parametrize(("split", "pairs", "share"), [("5fold", 10, 0.2), ("80-10-10", 2, 0.1)])
def test_each_fold_is_a_pair_and_the_split_sets_the_overlap(split, pairs, share):
    a, b = (launched(f"model={m}", f"split={split}", "seed=0,1") for m in ("ease", "popularity"))
    found = lead_of(a, b, "auc_roc")
    assert found.pairs == pairs
    assert found == paired_difference((values(a) - values(b)).tolist(), share)


def test_runs_on_other_folds_are_refused():
    a = launched("model=popularity")
    others = ["seed=1", "split=70-15-15", "holdout=patients", "subset.cases=150", "dataset.seed=5"]
    for change in others:
        with pytest.raises(InputError, match="no fold in common"):
            lead_of(a, launched("model=ease", change), "auc_roc")
    with pytest.raises(InputError, match="jaccard"):
        lead_of(a, a, "jaccard")


def test_seeds_that_test_the_same_latest_cases_count_once():
    a, b = (launched(f"model={m}", "holdout=time", "seed=0..2") for m in ("ease", "popularity"))
    for number, run in enumerate(a.runs):  # as a model with a random start would vary
        run.metrics["auc_roc"] += number / 1000
    found = lead_of(a, b, "auc_roc")
    assert found.pairs == 1 and math.isnan(found.p)
    a, b = (
        launched(f"model={m}", "holdout=time", "seed=0,1", "split=5fold")
        for m in ("ease", "popularity")
    )
    expected = paired_difference((values(a) - values(b))[:5].tolist(), 0.2)
    assert lead_of(a, b, "auc_roc") == expected


def test_samples_of_the_same_latest_cases_get_a_wider_interval():
    settings = ["holdout=time", "seed=0..3", "subset.cases=180"]
    a, b = (launched(f"model={m}", *settings) for m in ("ease", "popularity"))
    found, as_if_random = lead_of(a, b, "auc_roc"), paired_difference(values(a) - values(b), 0.2)
    assert found.high - found.low > 2 * (as_if_random.high - as_if_random.low)


def test_the_command_tells_variants_apart_and_corrects_for_its_rows():
    a = launched("model=logistic", "seed=0..2")
    plain = launched("model=popularity", "seed=0..2")
    weighted = launched("model=popularity", "model.weighted=true", "seed=0..2")
    launched("model=logistic,popularity", "holdout=patients")
    names = ["logistic", "popularity", "popularity model.weighted=true"]
    rows = list(csv.DictReader(io.StringIO(command(*names, "--holdout=pairs", "--csv"))))
    expected = [lead_of(a, other, "auc_roc") for other in (plain, weighted)]
    assert [row["minus"] for row in rows] == names[1:]
    assert [float(row["difference"]) for row in rows] == [one.mean for one in expected]
    assert min(float(row["p_holm"]) for row in rows) == min(1, *(2 * one.p for one in expected))

    text = command("logistic", "popularity", "--measure", "ap_all", "--split", "60/20/20")
    assert text.count("(simulated data)") == 2 and "two or more different test sets" in text


def test_the_command_explains_what_it_cannot_compare():
    with pytest.raises(InputError, match="No runs"):
        command("ease", "popularity")
    launched("model=ease,popularity")
    faults = {
        "Did you mean 'popularity'": ["ease", "populairty"],
        "Did you mean 'auc_roc'": ["ease", "popularity", "--measure", "auc_rox"],
        "Choices: synthetic": ["ease", "popularity", "--dataset", "paper"],
        "the same runs": ["ease", "ease"],
    }
    for message, arguments in faults.items():
        with pytest.raises(InputError, match=message):
            command(*arguments)
