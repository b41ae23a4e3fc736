"""What each measure gives on invented scores, as a short hash.

A run stores these beside its values. Where it cannot be measured again, because its scores are
gone, they tell which of its values today's code would still give.
"""

import json
from collections.abc import Iterator
from functools import cache

import numpy as np

from drugrx.data.drugs.knowledge import Knowledge
from drugrx.evaluation.measures import AllPairs, Assessment, Trial
from drugrx.evaluation.metrics import Criterion, Scored, choose_threshold
from drugrx.evaluation.schema import Schema
from drugrx.fingerprint import digest

CASES, DRUGS = 120, 48


@cache
def signatures() -> dict[str, str]:
    """By the name of each measure, and of each other field of an `Assessment`."""
    found = [vars(Assessment.of(trial)) for trial in _invented_trials()]
    # Rounded, since the last digits depend on the processor.
    found = json.loads(json.dumps(found), parse_float=lambda text: f"{float(text):.5f}")
    values = [one.pop("metrics") | one for one in found]
    names = dict.fromkeys(name for one in values for name in one)
    return {name: digest([one.get(name) for one in values])[:8] for name in names}


def _invented_trials() -> Iterator[Trial]:
    rng, shape = np.random.RandomState(0), (CASES, DRUGS)  # its stream is fixed for good
    drugs = [str(number) for number in range(DRUGS)]

    def scored(labelled: float) -> Scored:
        """With ties, empty sets, and drugs from very rare to common."""
        rates = np.outer(np.arange(CASES) % 8 > 0, np.linspace(0, 0.7, DRUGS) ** 2)
        label, known = rng.rand(*shape) < rates, rng.rand(*shape) < labelled
        known[::2, -3:] = True
        scores = (rng.randint(0, 40, shape) + 24 * label) / 64
        return Scored(scores.astype(np.float32), label & known, ~label & known)

    kinds: list[tuple[str, bool, Criterion, float]] = [
        ("administration", False, "accuracy", 0.5),
        ("administration", True, "f1", 1),
        ("resistance", True, "f1_per_drug", 0.8),
    ]
    for target, whole_cases, criterion, labelled in kinds:
        preference = drugs[-3:] if target == "resistance" else []
        schema = Schema(
            numbers=[],
            means=[],
            spreads=[],
            categories={},
            events={},
            graph_events=[],
            drugs=drugs,
            drug_names=list(drugs),
            target=target,
            preference=preference,
            second_line=preference[1:],
            has_history=False,
            knowledge=Knowledge(interactions={one: drugs[:at:3] for at, one in enumerate(drugs)}),
        )
        yield Trial(
            schema=schema,
            threshold=choose_threshold(scored(labelled), criterion),
            cells=scored(labelled),
            whole_cases=whole_cases,
            train_positives=[0] * DRUGS,
            all_pairs=None if whole_cases else AllPairs(scored(0.9), rng.rand(CASES) < 0.8),
            prescribed=rng.rand(*shape) < 0.05 if preference else None,
        )
