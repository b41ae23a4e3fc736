"""A cohort's flow: what became of the rows that its source read."""

from dataclasses import dataclass
from typing import Literal

StepKind = Literal[
    "read", "dropped", "merged", "kept", "left out", "unused", "counted", "uncharted", "extreme"
]


@dataclass(frozen=True)
class FlowStep:
    kind: StepKind
    """Rows are read, dropped, merged or just counted. A column is kept, left out if it was
    refused as an attribute, or unused if nothing asked for it. Cells are uncharted, and numbers
    extreme."""
    text: str
    rows: int
    table: str | None = None
    column: str | None = None

    @property
    def label(self) -> str:
        return f"{self.table}: {self.text}" if self.table else self.text
