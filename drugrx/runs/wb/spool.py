"""Hands messages to the streaming helper through a file, which unlike a pipe never blocks."""

import atexit
import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

from drugrx.paths import results_dir

LAST_WAIT_SECONDS = 15


def send(kind: str, content: dict[str, Any]) -> None:
    """A message that is lost leaves its run to `drugrx sync`."""
    with suppress(OSError):
        _spool(os.getpid()).write(json.dumps([kind, content]).encode() + b"\n")


@cache
def _spool(pid: int) -> IO[bytes]:
    """One helper serves all the runs of a process, and outlives it until it has caught up."""
    with (
        tempfile.NamedTemporaryFile() as reader,
        (results_dir() / "wandb" / "stream.log").open("a") as log,
    ):
        writer = Path(reader.name).open("ab", buffering=0)  # noqa: SIM115
        command = [sys.executable, "-P", "-m", "drugrx.runs.wb.stream", str(pid)]
        helper = subprocess.Popen(
            command, stdin=reader, stdout=log, stderr=log, start_new_session=True
        )
    if "SLURM_JOB_ID" in os.environ:
        atexit.register(_let_it_catch_up, helper)
    return writer


def _let_it_catch_up(helper: subprocess.Popen[bytes]) -> None:
    """Slurm kills the helper along with the task, whose runs are all stored by now."""
    send("quit", {})
    with suppress(subprocess.TimeoutExpired):
        helper.wait(LAST_WAIT_SECONDS)
