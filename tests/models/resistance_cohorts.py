"""Simulated resistance cohorts with a planted cause."""

import numpy as np
import pandas as pd

from drugrx.data.cohort import About, Cohort

WINDOWS = 4


def cohort_of(windows, chances, rng, tested=1.0):
    """`windows` [cases, codes] holds each code's window, or -1. `chances` is [cases, drugs]."""
    case, code = np.nonzero(windows >= 0)
    events = pd.DataFrame({"case": case, "kind": windows[case, code], "code": code})
    case, drug = np.nonzero(rng.random(chances.shape) < tested)
    label = rng.random(len(case)) < chances[case, drug]
    return Cohort.build(
        pd.DataFrame({"case": np.arange(len(windows)), "age": rng.integers(18, 90, len(windows))}),
        pd.DataFrame({"case": case, "drug": drug, "label": label}),
        events,
        about=About(target="resistance", absent="unknown", holdout="patients", simulated=True),
    )


def _windows(cases, causes, rng):
    """Every case has the first `causes` codes, and some of six that mean nothing."""
    windows = rng.integers(WINDOWS, size=(cases, causes + 6))
    windows[:, causes:][rng.random((cases, 6)) < 0.6] = -1
    return windows


def same_window(cases, seed=0):
    """Each of two antibiotics fails where its two codes share a window. Neither tells alone."""
    rng = np.random.default_rng(seed)
    windows = _windows(cases, 4, rng)
    return cohort_of(windows, 0.1 + 0.7 * (windows[:, [0, 2]] == windows[:, [1, 3]]), rng, 0.9)


def rare_label(cases, seed=0):
    """Four antibiotics share one cause. Resistance to the last is a tenth as common."""
    rng = np.random.default_rng(seed)
    windows = _windows(cases, 2, rng)
    risk = 0.05 + 0.7 * (windows[:, [0]] == windows[:, [1]])
    return cohort_of(windows, risk * [1, 1, 1, 0.1], rng)
