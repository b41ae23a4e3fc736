"""A random forest on the features of a pair."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from scipy.special import logit

from drugrx.evaluation.folds import Task
from drugrx.models.base import Session
from drugrx.models.tabular.trees import TreeModel, Trees, steps_to
from drugrx.settings import at_least, positive

SUREST = 1e-6  # a unanimous forest would give an infinite logit


@dataclass(kw_only=True)
class RandomForest(TreeModel):
    imports: ClassVar[tuple[str, ...]] = ("sklearn.ensemble",)

    trees: int = positive(100)
    leaves: int = at_least(2, 512)
    min_leaf: int = positive(5)
    feature_share: float = field(default=0.3, metadata={"gt": 0, "le": 1})
    """Of the columns, tried at each split."""
    cells_per_tree: int = positive(10_000)
    """The most that a tree's bootstrap sample holds."""

    def fit(self, task: Task, session: Session) -> None:
        from sklearn.ensemble import RandomForestClassifier

        self.fit_features(task)
        train, _ = self.samples(task, session.seed)
        forest = RandomForestClassifier(
            self.trees,
            max_leaf_nodes=self.leaves,
            min_samples_leaf=self.min_leaf,
            max_features=float(self.feature_share),
            max_samples=min(self.cells_per_tree, len(train.label)),
            n_jobs=session.threads,
            random_state=session.seed % 2**32,
        )
        # Splits read a column at a time.
        forest.fit(np.asfortranarray(self.pair_rows(task.train.records, train)), train.label)
        self.keep(forest_trees(forest))

    def logits(self, sums: np.ndarray) -> np.ndarray:
        return logit(sums.clip(SUREST, 1 - SUREST))


def forest_trees(forest: Any) -> list[Trees]:
    return [
        Trees(
            feature=tree.feature,
            threshold=tree.threshold,
            left=steps_to(tree.children_left, tree.children_left < 0),
            right=steps_to(tree.children_right, tree.children_left < 0),
            value=tree.value[:, 0, 1] / len(forest.estimators_),
            depth=tree.compute_node_depths() - 1,
        )
        for tree in (estimator.tree_ for estimator in forest.estimators_)
    ]
