"""Comparing two experiments on the folds that both have met."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from drugrx.errors import InputError
from drugrx.evaluation.comparison import Difference, holm, paired_difference
from drugrx.evaluation.splits import SPLITS
from drugrx.runs.store import PREDICTIONS, Run
from drugrx.runs.summary import Experiment, setting_label


def compare(a: Experiment, b: Experiment, measure: str) -> Difference:
    """`a` minus `b`. Each fold of `5fold` is a pair of its own."""
    paired = matched(a, b, measure)
    if not paired:
        raise nothing_in_common(setting_label(a.record), setting_label(b.record), measure)
    share = SPLITS[a.record["split"]]
    if a.record["holdout"] != "time":
        return paired_difference([difference for _, difference in paired], share)
    # The latest cases may be the same whatever the seed, and then more seeds are no more evidence.
    by_cases = defaultdict(list)
    for run, difference in paired:
        by_cases[_test_cases(run)].append(difference)
    differences = [statistics.fmean(repeats) for repeats in by_cases.values()]
    return paired_difference(differences, max(share, _overlap(list(by_cases))))


def adjusted(differences: Iterable[Difference]) -> list[Difference]:
    """With p-values corrected for making all these comparisons."""
    return holm(list(differences))


def matched(a: Experiment, b: Experiment, measure: str) -> list[tuple[Run, float]]:
    """For each fold on which both have the measure, the run of `a` and its lead over `b`."""
    ours, theirs = _by_fold(a, measure), _by_fold(b, measure)
    return [(run, value - theirs[fold][1]) for fold, (run, value) in ours.items() if fold in theirs]


def nothing_in_common(a: str, b: str, measure: str) -> InputError:
    return InputError(
        f"'{a}' and '{b}' have no fold in common with a value for {measure}. "
        "Launch both with the same data, subset, split, holdout and seeds."
    )


def contest(experiment: Experiment) -> tuple[object, ...]:
    """Equal for experiments in which a seed gives the same folds."""
    record = experiment.record
    cases, drugs = record["spec"]["subset"]["cases"], tuple(record["per_drug"]["drug"])
    return record["data"], cases, drugs, record["split"], record["holdout"]


def _by_fold(experiment: Experiment, measure: str) -> dict[object, tuple[Run, float]]:
    found: dict[object, tuple[Run, float]] = {}
    folds = contest(experiment)
    for run in experiment.runs:
        record = run.record
        if (value := record["metrics"].get(measure, record.get(measure))) is not None:
            found[folds, record["seed"], record["fold"]] = run, value
    return found


def _test_cases(run: Run) -> frozenset[str]:
    import pyarrow.parquet as pq

    table = pq.read_table(run.path / PREDICTIONS, columns=["case"], filters=[("part", "=", "test")])
    return frozenset(table["case"].unique().to_pylist())


def _overlap(sets: Sequence[frozenset[str]]) -> float:
    """The mean share of one set that is in another too."""
    times = Counter(case for cases in sets for case in cases).values()
    return sum(n * (n - 1) for n in times) / (sum(times) * max(1, len(sets) - 1))
