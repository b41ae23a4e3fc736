from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from drugrx.data.synthetic import Synthetic
from drugrx.errors import UnsuitedError
from drugrx.evaluation.assessment import scored_cells
from drugrx.models.base import Session
from drugrx.models.event_gin import dynamic_weights
from drugrx.testing import configured, fold_of
from tests.models.resistance_cohorts import cohort_of, rare_label, same_window


def trained(fold, name="event_gin", session=None, **settings):
    model = replace(configured(name), **settings)
    model.check(fold.task)
    model.fit(fold.task, session or Session(seed=1))
    return model


def aucs(model, fold):
    cells = scored_cells(fold.test, model.score(fold.test.records))
    return np.array([ranking.auc() for ranking in cells.drug_rankings()])


@cache
def ragged():
    """Cases with anything from no event to twelve, some of them in one window."""
    rng = np.random.default_rng(0)
    windows = rng.integers(3, size=(150, 12))
    windows[rng.random((150, 12)) < rng.random((150, 1)) * 1.2] = -1
    return fold_of(cohort_of(windows, np.full((150, 3), 0.3), rng, tested=0.8), "patients")


@pytest.mark.parametrize("virtual_node", [True, False])
@pytest.mark.parametrize("layer", ["gin", "gcn", "gat"])
def test_logits_and_gradients_equal_plain_pyg_on_listed_edges(layer, virtual_node):
    from torch_geometric.data import Batch

    from benchmarks.event_gin_pyg import PlainNetwork, graphs_of

    fold = ragged()
    sizes = np.diff(fold.test.records.events.indptr)
    assert sizes.min() == 0 and sizes.max() > 8
    model = trained(fold, layer=layer, virtual_node=virtual_node, epochs=1)
    ours = model.logits(fold.test.records)
    plain = PlainNetwork(model).eval()(Batch.from_data_list(graphs_of(model, fold.test)))
    torch.testing.assert_close(ours, plain, atol=1e-5, rtol=1e-4)
    weights = list(model.network.parameters())
    gradients = (torch.autograd.grad(logits.square().sum(), weights) for logits in (ours, plain))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


def test_it_sees_two_events_in_one_window_where_logistic_regression_cannot():
    fold = fold_of(same_window(3000), "patients")
    assert aucs(trained(fold, "logistic"), fold).max() < 0.6
    assert aucs(trained(fold), fold).min() > 0.75


def test_a_rare_label_gains_from_the_others():
    folds = [fold_of(rare_label(3000, seed), "patients") for seed in range(3)]
    together, alone = (
        np.mean(
            [aucs(trained(fold, single_task=single, epochs=15), fold) for fold in folds], axis=0
        )
        for single in (False, True)
    )
    assert together[-1] > alone[-1] + 0.05
    assert alone[:-1].min() > 0.8, "the networks of their own should be no straw men"


@pytest.mark.parametrize("virtual_node", [True, False])
def test_attributes_reach_it_in_a_cohort_without_events(virtual_node):
    cohort = Synthetic(cases=600, drugs=10, drugs_per_case=3).read().without(["icd", "procedure"])
    fold, session = fold_of(cohort, "patients"), Session()
    model = trained(fold, session=session, virtual_node=virtual_node, epochs=30)
    assert aucs(model, fold).mean() > 0.6
    assert "no events" in session.notes["events"]


def test_an_untested_antibiotic_is_no_negative():
    rng = np.random.default_rng(0)
    cohort = cohort_of(np.zeros((2000, 1), int), np.full((2000, 2), 0.7), rng, tested=[1, 0.2])
    fold = fold_of(cohort, "patients")
    scores = trained(fold, epochs=8, lr=0.03).score(fold.test.records)
    assert scores.mean(axis=0) == pytest.approx([0.7, 0.7], abs=0.08)


def test_dynamic_weights_favour_the_task_whose_loss_fell_least():
    weights = dynamic_weights(torch.tensor([[2.0, 4.0, 0.0], [1.0, 4.0, 0.0]]), 2)
    expected = np.exp([0.25, 0.5, 0.5])
    assert weights.tolist() == pytest.approx(3 * expected / expected.sum())


def test_dynamic_weights_start_in_the_third_epoch():
    dynamic, fixed = Session(), Session()
    trained(ragged(), session=dynamic, epochs=3, temperature=0.01)
    trained(ragged(), session=fixed, epochs=3, task_weights="fixed")
    gaps = [
        abs(a["train_loss"] - b["train_loss"])
        for a, b in zip(dynamic.history, fixed.history, strict=True)
    ]
    assert max(gaps[:2]) < 1e-6 < 1e-4 < gaps[2]


@pytest.mark.parametrize(
    ("name", "settings"),
    [("event_gin", {}), ("event_gin", {"single_task": True}), ("multitask", {})],
)
def test_a_resumed_fit_equals_an_unbroken_one_and_loads_again(name, settings, tmp_path):
    fold, unbroken = ragged(), Session()
    records = fold.test.records
    whole = trained(fold, name, unbroken, epochs=5, **settings)
    for epochs in (3, 5):
        session = Session(checkpoint=tmp_path / "checkpoint", checkpoint_seconds=0)
        resumed = trained(fold, name, session, epochs=epochs, **settings)
    assert session.history == unbroken.history
    resumed.save(tmp_path)
    loaded = replace(resumed)
    loaded.load(tmp_path, records.schema)
    assert np.array_equal(loaded.score(records), whole.score(records))


def test_a_single_task_network_learns_nothing_from_the_other_drugs():
    cohort = same_window(300)
    outcomes = cohort.outcomes
    flipped = outcomes.assign(label=outcomes["label"] ^ (outcomes["drug"] == 1))
    folds = [fold_of(one, "patients") for one in (cohort, replace(cohort, outcomes=flipped))]
    a, b = (trained(f, single_task=True, epochs=6, lr=0.01).score(f.test.records) for f in folds)
    assert np.array_equal(a[:, 0], b[:, 0]) and not np.allclose(a[:, 1], b[:, 1])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"single_task": True}, "70 drugs is past its limit"),
        ({"layer": "gat"}, "501 events of one kind"),
        ({"width": 100_000}, "Lower model.width"),
    ],
)
def test_it_refuses_what_is_past_a_limit(settings, message):
    cohort = cohort_of(np.zeros((20, 501), int), np.full((20, 70), 0.5), np.random.default_rng(0))
    with pytest.raises(UnsuitedError, match=message):
        replace(configured("event_gin"), **settings).check(fold_of(cohort, "patients").task)
