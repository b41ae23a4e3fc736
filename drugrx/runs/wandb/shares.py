"""Measures that count cases, or are a share of them: which of them may go to W&B."""

from collections.abc import Callable, Iterator
from itertools import chain, combinations

import numpy as np

from drugrx.data.cohort import Cohort
from drugrx.evaluation.assessment import doctors_choices
from drugrx.evaluation.disclosure import FEWEST_PATIENTS
from drugrx.evaluation.metrics import Scored
from drugrx.evaluation.recommendation import NO_CHOICE, recommend
from drugrx.evaluation.schema import Schema
from drugrx.evaluation.sets import MATCHES, Match, SetChoice, always, exact_match
from drugrx.runs.predictions import PartCells
from drugrx.runs.store import SCHEMA, Run, read_json

SHARES = (
    "ineffective_rate",
    "second_line_rate",
    "matched_ineffective_rate",
    "doctors_ineffective_rate",
    "matched_second_line_rate",
    "doctors_second_line_rate",
    "matched_cases",
    "first_choice_ineffective_rate",
    "no_choice_rate",
    "judged_cases",
    *MATCHES,
    "no_drug_match",
    *(f"constant_{name}" for name in MATCHES),
)
"""Of two that would give a small count together, the earlier one goes out."""

Share = tuple[np.ndarray, np.ndarray]
"""What each test case adds, from 0 to 1, and a mask of the cases that the mean is over."""


def is_safe(patients: np.ndarray) -> bool:
    """Whether a count may go out, given the number of the patient of each thing counted."""
    return not 0 < np.count_nonzero(np.bincount(patients)) < FEWEST_PATIENTS


def safe_shares(
    run: Run, cells: PartCells, cohort: Cohort, patient: np.ndarray, shown_drugs: np.ndarray
) -> set[str]:
    """A rate with all its digits gives away its part and its whole, and so their difference. Each
    is held against every count that is out already and that holds it or lies within it."""
    threshold, scored = np.array(run.assessment.threshold), cells.scored()
    shares = _matches(scored, run.assessment.sets)
    if "judged_cases" in run.metrics:
        doctors = doctors_choices(cohort, cells.case_rows(cohort))
        doctors = None if doctors is None else doctors[:, cells.drug_rows(cohort)]
        shares |= _recommendations(read_json(run.path / SCHEMA, Schema), scored, threshold, doctors)

    safe, out = set(), [np.ones(len(cells.cases), bool)]
    for name in SHARES:
        if name not in shares or not _gives(shares[name], run.metrics.get(name)):
            continue
        part, whole = shares[name]
        new = [whole & (part > 0), whole & (part < 1), whole]
        if not all(is_safe(patient[cases]) for cases in new):
            continue
        if not (new[0] & new[1]).any():  # else it is a mean of fractions, and counts nothing
            shown = chain(out, *(_sums_of_row(scored, at, threshold[at]) for at in shown_drugs))
            nested = (a ^ b for a in shown for b in new if (a <= b).all() or (b <= a).all())
            if not all(is_safe(patient[cases]) for cases in nested):
                continue
            out += new
        safe.add(name)
    return safe


def _gives(share: Share, value: float | None) -> bool:
    """If not, the measure has been defined anew, and its patients are unknown."""
    part, whole = share
    if isinstance(value, int):
        return value == part[whole].sum()
    return value is not None and bool(whole.any()) and abs(value - part[whole].mean()) < 1e-12


def _matches(cells: Scored, sets: dict[str, SetChoice]) -> dict[str, Share]:
    """The cases behind `predicted_sets`."""
    ways: dict[str, tuple[Match, Callable[[Scored], np.ndarray]]] = {}
    if sets:
        ways["no_drug_match"] = exact_match, always([])
    for name, choice in sets.items():
        ways[name] = MATCHES[name], choice.rule
        ways[f"constant_{name}"] = MATCHES[name], always(choice.constant)
    shares = {}
    for name, (match, choose) in ways.items():
        chosen = choose(cells)
        both, either = chosen & cells.positive, cells.positive | chosen & cells.negative
        shares[name] = match(both.sum(axis=1), either.sum(axis=1)), np.ones(len(both), bool)
    return shares


def _recommendations(
    schema: Schema, cells: Scored, threshold: np.ndarray, doctors: np.ndarray | None
) -> dict[str, Share]:
    """The cases behind `recommendation_rates`."""
    order = schema.preferred_columns
    judged = (cells.positive | cells.negative)[:, order].all(axis=1)
    choice = recommend(cells.scores, threshold, order)
    advised = judged & (choice != NO_CHOICE)
    shares = {
        "judged_cases": (judged, judged),
        "no_choice_rate": (~advised, judged),
        "first_choice_ineffective_rate": (cells.positive[:, order[0]], advised),
    }
    chosen = choice[:, None] == np.arange(schema.n_drugs)
    choosers = [("", chosen, advised)]
    if doctors is not None:
        both = advised & doctors.any(axis=1)
        shares["matched_cases"] = both, both
        choosers += [("matched_", chosen, both), ("doctors_", doctors, both)]
    second_line = np.isin(schema.drugs, schema.second_line)
    for prefix, drugs, cases in choosers:
        shares[f"{prefix}ineffective_rate"] = ~(drugs & cells.negative).any(axis=1), cases
        shares[f"{prefix}second_line_rate"] = (drugs & second_line).any(axis=1), cases
    return shares


def _sums_of_row(cells: Scored, drug: int, threshold: float) -> Iterator[np.ndarray]:
    """The cases of each count in a drug's row of the table, and of each sum of them."""
    yes, labels = cells.scores[:, drug] >= threshold, (cells.positive, cells.negative)
    counts = [said & label[:, drug] for said in (yes, ~yes) for label in labels]
    for size in range(1, 5):
        yield from (np.any(some, axis=0) for some in combinations(counts, size))
