from dataclasses import replace

import numpy as np
import pytest

from drugrx.data.synthetic import Synthetic
from drugrx.evaluation.metrics import Scored
from drugrx.models.base import Session
from drugrx.models.masked import Masked
from drugrx.models.masking import _with_own_drugs
from drugrx.testing import fold_of, measures

COHORT = Synthetic(cases=1500, drugs=24, drugs_per_case=5).read()


def trained(cohort):
    fold, model = fold_of(cohort, "patients"), Masked()
    model.fit(fold.task, Session())
    return model, fold


@pytest.fixture(scope="module")
def informed():
    return trained(COHORT)


def test_one_model_serves_blank_and_partial_records():
    model, fold = trained(COHORT.without(["icd", "procedure"]))  # else drugs have little to add
    assert measures(model, fold)["calibration_error"] < 0.02
    whole = _with_own_drugs(fold.test)
    partial = whole.showing(np.random.default_rng(0).random(whole.given.nnz) < 0.6)
    hidden, absent = (whole.given - partial.given).toarray() > 0, whole.given.toarray() == 0
    begun = np.diff(partial.given.indptr) > 0  # a blank record's scores are on another scale
    blank_auc, partial_auc = (
        Scored(model.score(records), hidden, absent)[begun].ranking().auc()
        for records in (whole.blank(), partial)
    )
    assert partial_auc > blank_auc + 0.005


@pytest.mark.parametrize(
    "poorer",
    [
        COHORT.without(["icd", "procedure"]),
        replace(COHORT, cases=COHORT.cases.drop(columns="time")),
    ],
    ids=["events", "history"],
)
def test_it_gains_from(poorer, informed):
    assert measures(*informed)["auc_per_drug"] > measures(*trained(poorer))["auc_per_drug"] + 0.005
