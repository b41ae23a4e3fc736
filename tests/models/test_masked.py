from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from drugrx.data.sources.paper import Paper
from drugrx.data.synthetic import Synthetic
from drugrx.evaluation.metrics import Scored
from drugrx.models.base import Session
from drugrx.models.masked import Masked
from drugrx.models.nn.masking import _with_own_drugs
from drugrx.testing import fitted, fold_of, measures

COHORT = Synthetic(cases=1500, drugs=24, drugs_per_case=5).read()


def trained(cohort):
    fold, model = fold_of(cohort, "patients"), Masked()
    model.fit(fold.task, Session())
    return model, fold


@pytest.fixture(scope="module")
def informed():
    return trained(COHORT)


def test_one_model_serves_blank_and_partial_records():
    # Drugs come in twins, so a record tells much that nothing else does.
    outcomes = COHORT.outcomes[COHORT.outcomes["drug"] % 2 == 0]
    twins = pd.concat([outcomes, outcomes.assign(drug=outcomes["drug"] + 1)])
    model, fold = trained(replace(COHORT, outcomes=twins.sort_values(["case", "drug"])))
    # So few test cases put a floor of noise under the error, which a regression shows.
    floor = measures(fitted("logistic", fold), fold)["calibration_error"]
    assert measures(model, fold)["calibration_error"] < floor + 0.005
    whole = _with_own_drugs(fold.test)
    partial = whole.showing(np.random.default_rng(0).random(whole.given.nnz) < 0.6)
    hidden, absent = (whole.given - partial.given).toarray() > 0, whole.given.toarray() == 0
    begun = np.diff(partial.given.indptr) > 0  # a blank record's scores are on another scale
    blank_auc, partial_auc = (
        Scored(model.score(records), hidden, absent)[begun].ranking().auc()
        for records in (whole.blank(), partial)
    )
    assert partial_auc > blank_auc + 0.05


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


def test_on_the_papers_data_it_leads_the_regression_and_is_calibrated(real_data):
    real_data("paper")
    cohort = Paper().read()
    pairs, patients = fold_of(cohort, "pairs"), fold_of(cohort, "patients")
    ours, linear = (measures(fitted(name, pairs), pairs) for name in ("masked", "logistic"))
    assert ours["auc_roc"] > linear["auc_roc"] and ours["ap_all"] > 0.54
    assert measures(fitted("masked", patients), patients)["calibration_error"] < 0.02
