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
from typing import Any

from drugrx.paths import results_dir
from hpcjobs.damage import discard

LAST_WAIT_SECONDS = 15


class _Spool:
    """One helper serves all the runs of a process, and outlives it until it has caught up."""

    def __init__(self, pid: int) -> None:
        self.log = results_dir() / "wandb" / "stream.log"
        if self.log.is_dir():
            discard(self.log)
        command = [sys.executable, "-P", "-m", "drugrx.runs.wandb.stream", str(pid)]
        with tempfile.NamedTemporaryFile() as reader, self.log.open("a") as log:
            self.writer = Path(reader.name).open("ab", buffering=0)  # noqa: SIM115
            self.helper = subprocess.Popen(
                command, stdin=reader, stdout=log, stderr=log, start_new_session=True
            )
        if "SLURM_JOB_ID" in os.environ:
            atexit.register(self._let_it_catch_up)

    def write(self, kind: str, content: dict[str, Any]) -> None:
        if self.helper.poll() is None:
            self.writer.write(json.dumps([kind, content]).encode() + b"\n")
        elif not self.writer.closed:
            self.writer.close()
            advice = f"`drugrx sync` uploads the runs later. The cause is in {self.log}."
            print(f"Streaming to W&B has stopped. {advice}", file=sys.stderr)

    def _let_it_catch_up(self) -> None:
        """Slurm kills the helper along with the task, whose runs are all stored by now."""
        with suppress(OSError, subprocess.TimeoutExpired):
            self.write("quit", {})
            self.helper.wait(LAST_WAIT_SECONDS)


_spool_of = cache(_Spool)  # by process id, since workers are forked


def send(kind: str, content: dict[str, Any]) -> None:
    """A message that is lost leaves its run to `drugrx sync`."""
    with suppress(OSError):
        _spool_of(os.getpid()).write(kind, content)
