"""The paper's model: a heterogeneous GCN and an MLP that scores patient-drug pairs."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from drugrx.evaluation.folds import Task
from drugrx.evaluation.records import Records
from drugrx.evaluation.schema import Schema
from drugrx.models.base import Session
from drugrx.models.graph.decoder import Decoder
from drugrx.models.graph.gcn import RelationalGcn, Wiring, from_patients_side
from drugrx.models.graph.nodes import neighbours, node_counts, training_graph
from drugrx.models.graph.pairs_lesson import PairLesson, Pairs, history_edges
from drugrx.models.nn.tensors import Sparse
from drugrx.models.training import Lesson, TorchModel
from drugrx.settings import at_least, positive, rate


@dataclass(kw_only=True)
class Ours(TorchModel):
    imports: ClassVar[tuple[str, ...]] = (*TorchModel.imports, "torch_geometric.data")

    hidden: int = positive(64)
    embedding: int = positive(32)
    dropout: float = rate(0.2)
    decoder_hidden: int = positive(32)
    decoder_dropout_1: float = rate(0.3)
    decoder_dropout_2: float = rate(0.2)
    edge_dropout: float = rate(0.2)
    pca: bool = True
    drug_edges: bool = True
    pairs_per_step: int = at_least(2, 100_000)

    def build(self, schema: Schema) -> nn.Module:
        counts, network = node_counts(schema), nn.Module()
        network.gcn = RelationalGcn(
            len(counts), max(1, len(schema.numbers)), self.hidden, self.embedding, self.dropout
        )
        dropouts = (self.decoder_dropout_1, self.decoder_dropout_2)
        network.decoder = Decoder(
            self.embedding, self.decoder_hidden, dropouts, self.edge_dropout, schema.has_history
        )
        # What the trained graph sends, so that scoring needs no training case.
        network.register_buffer("messages", torch.zeros(sum(counts.values()), self.decoder_hidden))
        network.register_buffer("drugs", torch.zeros(schema.n_drugs, self.decoder_hidden))
        return network

    def lesson(self, task: Task, session: Session) -> Lesson:
        gcn, decoder = self.network.gcn, self.network.decoder
        wiring = Wiring(training_graph(task, self.drug_edges), self.device)
        held_out = self._to_patients(task.val.records) if task.hides_rows else wiring.to_patients

        def logits(pairs: Pairs, records: Records) -> Tensor:
            messages, drugs = gcn(wiring)
            messages, drugs = decoder.patient(messages), decoder.drug(drugs)
            if not gcn.training:
                self.network.messages.copy_(messages)
                self.network.drugs.copy_(drugs)
            to_patients = wiring.to_patients if records is task.train.records else held_out
            return decoder(to_patients @ messages, drugs, pairs)

        lesson = PairLesson(task, logits, self.pairs_per_step, self.device)
        decoder.fit_edge_basis(lesson.train.edge_features, self.pca)
        if not task.schema.has_history:
            session.notes["history"] = "no earlier admissions, so no edge features and no PCA"
        return lesson

    def logits(self, records: Records) -> Tensor:
        patients = self._to_patients(records).times(self.network.messages)
        history = history_edges(records) if records.schema.has_history else []
        return self.network.decoder.all_pairs(patients, self.network.drugs, history)

    def _to_patients(self, records: Records) -> Sparse:
        return Sparse(from_patients_side(list(neighbours(records).values())), self.device)
