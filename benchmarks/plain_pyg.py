"""The paper's GCN in plain PyG: the peer of `model=ours`, in the benchmarks and in the tests.

`python -m benchmarks.plain_pyg COHORT_FOLDER SEED OUT_FOLDER` does one whole run.
"""

import copy
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import accuracy_score, average_precision_score, roc_auc_score, roc_curve
from torch import Tensor, nn
from torch_geometric.data import HeteroData
from torch_geometric.nn import HeteroConv, Linear, MessagePassing
from torch_geometric.utils import degree

from drugrx.data.cohort import Cohort
from drugrx.evaluation.folds import Fold, Part
from drugrx.evaluation.splits import Protocol, assign
from drugrx.models.graph.nodes import training_graph


class BipartiteGcn(MessagePassing):
    """`GCNConv` takes no bipartite graph. This one caches its normalisation, as that can."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(aggr="add")
        self.lin = Linear(inputs, outputs, bias=False, weight_initializer="glorot")
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.norm: Tensor | None = None

    def forward(self, x: tuple[Tensor, Tensor], edge_index: Tensor) -> Tensor:
        size, (source, target) = (len(x[0]), len(x[1])), edge_index
        if self.norm is None:
            self.norm = (degree(source, size[0])[source] * degree(target, size[1])[target]).rsqrt()
        return self.propagate(edge_index, x=(self.lin(x[0]), None), size=size) + self.bias

    def message(self, x_j: Tensor) -> Tensor:
        return self.norm[:, None] * x_j


class PlainGcn(nn.Module):
    def __init__(self, graph: HeteroData, edge_features: int = 0) -> None:
        super().__init__()
        first = {r: BipartiteGcn(graph[r[0]].x.shape[1], 64) for r in graph.edge_types}
        self.first = HeteroConv(first, aggr="mean")
        self.norms = nn.ModuleDict(
            {name: nn.BatchNorm1d(64, track_running_stats=False) for name in graph.node_types}
        )
        self.dropout = nn.Dropout(0.2)
        self.second = HeteroConv({r: BipartiteGcn(64, 32) for r in graph.edge_types}, aggr="mean")
        self.mlp = nn.Sequential(
            *(
                nn.Linear(64 + edge_features, 32),
                nn.BatchNorm1d(32, momentum=1),
                nn.ReLU(),
                nn.Dropout(0.3),
            ),
            *(nn.Linear(32, 32), nn.BatchNorm1d(32, momentum=1), nn.ReLU(), nn.Dropout(0.2)),
            nn.Linear(32, 1),
        )

    def forward(self, graph: HeteroData, patient: Tensor, drug: Tensor, *edges: Tensor) -> Tensor:
        x = self.first(graph.x_dict, graph.edge_index_dict)
        x = {name: self.dropout(self.norms[name](h).relu()) for name, h in x.items()}
        z = self.second(x, graph.edge_index_dict)
        pair = [z["patient"].index_select(0, patient), z["drug"].index_select(0, drug), *edges]
        return self.mlp(torch.cat(pair, dim=1)).squeeze(1)


def pairs_of(part: Part, device: str) -> tuple[Tensor, Tensor, Tensor]:
    patient, drug, label = (torch.as_tensor(values, device=device) for values in part.cells())
    return patient.long(), drug.long(), label.float()


def fit(
    fold: Fold, seed: int, epochs: int = 200, device: str = "cpu"
) -> tuple[PlainGcn, HeteroData]:
    torch.manual_seed(seed)
    graph = training_graph(fold.task).to(device)
    model = PlainGcn(graph).to(device)
    (*train, train_labels), (*val, val_labels) = (
        pairs_of(part, device) for part in (fold.task.train, fold.task.val)
    )
    criterion = nn.BCEWithLogitsLoss(pos_weight=(1 - train_labels).sum() / train_labels.sum())
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, factor=0.5, patience=10)
    best_loss, best = float("inf"), {}
    for _ in range(epochs):
        model.train()
        optimiser.zero_grad()
        criterion(model(graph, *train), train_labels).backward()
        optimiser.step()
        model.eval()
        with torch.no_grad():
            loss = criterion(model(graph, *val), val_labels).item()
        scheduler.step(loss)
        if loss < best_loss:
            best_loss, best = loss, copy.deepcopy(model.state_dict())
    model.load_state_dict(best)
    return model, graph


def run(cohort_folder: Path, seed: int, out: Path) -> None:
    """It borrows drugrx's cached cohort and its split, so that both sides do the same job."""
    cohort = Cohort.load(cohort_folder)
    fold = Fold.of(cohort, assign(cohort, Protocol(seed=seed)))
    model, graph = fit(fold, seed)
    tables = {}
    for name, part in {"val": fold.task.val, "test": fold.test}.items():
        patient, drug, label = pairs_of(part, "cpu")
        with torch.no_grad():
            score = model(graph, patient, drug).sigmoid()
        tables[name] = pd.DataFrame({"case": patient, "drug": drug, "label": label, "score": score})
    val, test = tables.values()
    false, true, thresholds = roc_curve(val["label"], val["score"])
    found = {
        "auc_roc": roc_auc_score(test["label"], test["score"]),
        "auc_pr": average_precision_score(test["label"], test["score"]),
        "accuracy": accuracy_score(
            test["label"], test["score"] >= thresholds[np.argmax(true - false)]
        ),
    }
    pd.concat(tables, names=["part"]).to_parquet(out / f"{seed}.parquet")
    torch.save(model.state_dict(), out / f"{seed}.pt")
    (out / f"{seed}.json").write_text(json.dumps(found))


if __name__ == "__main__":
    run(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
