"""What passes from the launcher to a worker, which needs no Hydra to read it."""

from dataclasses import dataclass

from drugrx.runs.record import RunHeader
from drugrx.runs.spec import Spec
from drugrx.runs.wandb.mirror import WandbSettings


@dataclass(frozen=True, kw_only=True)
class Order:
    """What a worker is told of one run."""

    spec: Spec
    header: RunHeader
    device: str
    checkpoint_seconds: float
    wandb: WandbSettings
