"""From a fold's scores to its threshold and all its measures."""

import numpy as np

from drugrx.data.cohort import Cohort
from drugrx.evaluation.folds import Fold, Part
from drugrx.evaluation.measures import AllPairs, Assessment, Trial
from drugrx.evaluation.metrics import Criterion, Scored, choose_threshold
from drugrx.evaluation.records import ones_at
from drugrx.evaluation.sets import choose_sets


def assess(
    fold: Fold, val_scores: np.ndarray, test_scores: np.ndarray, criterion: Criterion
) -> Assessment:
    return Assessment.of(trial_of(fold, val_scores, test_scores, criterion))


def trial_of(
    fold: Fold,
    val_scores: np.ndarray,
    test_scores: np.ndarray,
    criterion: Criterion,
    prescribed: np.ndarray | None = None,
) -> Trial:
    task = fold.task
    val = scored_cells(task.val, val_scores)
    threshold, sets = choose_threshold(val, criterion), choose_sets(val) if task.hides_rows else {}
    del val  # its masks are as large as the scores
    cells, all_pairs = scored_cells(fold.test, test_scores), None
    if not task.hides_rows:
        negative = np.ones_like(cells.negative)
        for part in (task.train, task.val, fold.test):
            negative[part.positive.nonzero()] = False
        if fold.test.uncharted is not None:
            negative[fold.test.uncharted.nonzero()] = False
        has_record = np.diff(task.train.positive.indptr) > 0
        all_pairs = AllPairs(Scored(test_scores, cells.positive, negative), has_record)
    return Trial(
        schema=task.schema,
        cells=cells,
        threshold=threshold,
        sets=sets,
        whole_cases=task.hides_rows,
        train_positives=task.train.positive.count_nonzero(axis=0).tolist(),
        all_pairs=all_pairs,
        prescribed=prescribed,
    )


def scored_cells(part: Part, scores: np.ndarray) -> Scored:
    positive = part.positive.astype(bool).toarray()
    if part.known is None:
        return Scored(scores, positive, ~positive)
    return Scored(scores, positive, (part.known - part.positive).astype(bool).toarray())


def doctors_choices(cohort: Cohort, rows: np.ndarray) -> np.ndarray | None:
    """bool [rows, drugs], where the cohort says which antibiotic was prescribed."""
    if "prescribed" not in cohort.outcomes:
        return None
    chosen = cohort.outcomes[cohort.outcomes["prescribed"]]
    shape = (len(cohort.cases), len(cohort.drugs))
    everyone = ones_at(chosen["case"].to_numpy(), chosen["drug"].to_numpy(), shape)
    return everyone[rows].astype(bool).toarray()
