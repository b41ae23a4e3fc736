"""Simulated cohorts in which naive tests of equity go wrong."""

import numpy as np
import pandas as pd

from drugrx.data.cohort import About, Cohort

DRUGS = 12


def cohort_with(disparity, seed, patients=900):
    """Insurance follows age and diagnosis, which set the drugs. Patients keep their regimens.

    `disparity` is added to the log odds that a case on `medicaid` gets `drug 0`.
    """
    rng = np.random.default_rng(seed)
    age, renal = rng.normal(0, 1, patients), rng.random(patients) < 0.3
    utility = np.stack([2 * age + 2 * renal, 0 * age + 0.5, -age, 0 * age - 2.5], axis=1)
    insurance = (utility + rng.gumbel(size=utility.shape)).argmax(axis=1)
    patient = np.repeat(np.arange(patients), rng.geometric(0.45, patients))
    logits = np.linspace(-0.5, -6, DRUGS) + rng.normal(0, 1.5, (patients, DRUGS))
    logits += np.outer(age, rng.normal(0, 1, DRUGS)) + np.outer(renal, rng.normal(0, 1.5, DRUGS))
    logits[insurance == 2, 0] += disparity
    case, drug = np.nonzero(rng.logistic(size=(len(patient), DRUGS)) < logits[patient])
    cases = {
        "case": np.arange(len(patient)),
        "patient": patient,
        "time": np.arange(len(patient), dtype=float),
        "age": 60 + 12 * age[patient],
        "diagnosis": np.where(renal, "renal", "other")[patient],
        "insurance": np.array(["medicare", "private", "medicaid", "none"])[insurance[patient]],
    }
    outcomes = pd.DataFrame({"case": case, "drug": [f"drug {number}" for number in drug]})
    return Cohort.build(pd.DataFrame(cases), outcomes, about=About(simulated=True))
