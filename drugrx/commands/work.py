"""What a local worker or a cluster task does with one job."""

from typing import Any

from threadpoolctl import threadpool_limits

from drugrx.clinical.calibrating import write_calibrations
from drugrx.errors import InputError
from drugrx.models.base import Session
from drugrx.paths import results_dir
from drugrx.runs.compute import compute
from drugrx.runs.spec import Spec
from drugrx.runs.wandb.mirror import WandbSettings, mirror
from hpcjobs.task import given_gpu


def work(payload: dict[str, Any]) -> None:
    spec, header = Spec.from_json(payload["spec"]), payload["header"]
    if spec.experiment != header["experiment"]:
        raise InputError("The code or a library has changed since the launch. Launch it again.")
    checkpoint = results_dir() / "checkpoints" / header["id"]
    with mirror(WandbSettings(**payload["wandb"]), header) as sink:
        session: Session = Session(
            seed=spec.protocol.seed,
            device=_device(payload["device"]),
            threads=spec.threads,
            checkpoint=checkpoint,
            checkpoint_seconds=payload["checkpoint_seconds"],
            on_epoch=lambda row: sink.epoch({"epoch": len(session.history) - 1, **row}),
        )
        with threadpool_limits(spec.threads):
            run = compute(spec, header, session, write_calibrations)
        checkpoint.unlink(missing_ok=True)
        sink.finish(run.record)


def _device(wanted: str) -> str:
    if wanted == "cpu":
        return wanted
    import torch

    if torch.cuda.is_available():
        return "cuda"
    if wanted == "cuda" or given_gpu():
        raise InputError(
            f"This run was to have a GPU, but torch {torch.__version__} cannot use one here. "
            "Install a CUDA build that suits the driver, or choose device=cpu."
        )
    return "cpu"
