"""Gradient-boosted trees on the features of a pair."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from drugrx.evaluation.folds import Task
from drugrx.models.base import Session
from drugrx.models.health import Health
from drugrx.models.tabular.trees import TreeModel, Trees, steps_to
from drugrx.settings import at_least, positive


@dataclass(kw_only=True)
class GradientBoosting(TreeModel):
    imports: ClassVar[tuple[str, ...]] = ("sklearn.ensemble",)

    trees: int = positive(200)
    lr: float = positive(0.15)
    leaves: int = at_least(2, 31)
    min_leaf: int = positive(20)
    l2: float = at_least(0, 10.0)
    stop_patience: int = positive(10)
    """Stop after this many trees without a better validation loss."""

    def fit(self, task: Task, session: Session) -> None:
        from sklearn.ensemble import HistGradientBoostingClassifier

        self.fit_features(task)
        train, val = self.samples(task, session.seed)
        booster = HistGradientBoostingClassifier(
            max_iter=self.trees,
            learning_rate=self.lr,
            max_leaf_nodes=self.leaves,
            min_samples_leaf=self.min_leaf,
            l2_regularization=self.l2,
            early_stopping=True,
            n_iter_no_change=self.stop_patience,
            random_state=session.seed % 2**32,
        ).fit(
            self.pair_rows(task.train.records, train),
            train.label,
            X_val=self.pair_rows(task.val.records, val),
            y_val=val.label,
        )
        scores = np.c_[booster.train_score_, booster.validation_score_][1:]
        session.history += [{"train_loss": -a, "val_loss": -b} for a, b in scores.tolist()]
        health = Health(self.lr, -booster.validation_score_[0], -booster.train_score_[0])
        health.require_progress(session.history, self.trees)
        self.keep(boosted_trees(booster)[: scores[:, 1].argmax() + 1])
        self.arrays["start"] = booster._baseline_prediction.reshape(())

    def logits(self, sums: np.ndarray) -> np.ndarray:
        return sums + self.arrays["start"]


def boosted_trees(booster: Any) -> list[Trees]:
    """scikit-learn has no public view of these trees, so a test holds ours to its predictions."""
    return [
        Trees(
            feature=nodes["feature_idx"],
            threshold=nodes["num_threshold"],
            left=steps_to(nodes["left"], nodes["is_leaf"]),
            right=steps_to(nodes["right"], nodes["is_leaf"]),
            value=nodes["value"],
            depth=nodes["depth"],
        )
        for nodes in (predictor.nodes for (predictor,) in booster._predictors)
    ]
