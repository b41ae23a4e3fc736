"""The paper's graph, and the parts that the graph models share."""

from drugrx.models.graph.nodes import training_graph

__all__ = ["training_graph"]
