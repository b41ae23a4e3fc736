"""One task of an array, as Slurm starts it: `python -m hpcjobs.task SWEEP_FOLDER ARRAY_NAME`."""

import os
import signal
import socket
import sys
from contextlib import closing, suppress
from pathlib import Path

from hpcjobs import slurm
from hpcjobs.cluster import ClusterError
from hpcjobs.ledger import Sweep
from hpcjobs.pool import Pool

_GPU_VARIABLE = "HPCJOBS_GIVEN_GPU"


def given_gpu() -> bool:
    """Whether this task was allocated a GPU."""
    return os.environ.get(_GPU_VARIABLE) == "1"


def run_task(folder: str, array_name: str) -> int:
    sweep = Sweep.load(Path(folder))
    array = next(array for array in sweep.arrays if array.name == array_name)
    index = int(os.environ["SLURM_ARRAY_TASK_ID"])
    restarts = int(os.environ.get("SLURM_RESTART_COUNT", 0))
    os.environ[_GPU_VARIABLE] = str(int(array.gpu))

    signals: set[int] = set()
    signal.signal(signal.SIGTERM, lambda number, _: signals.add(number))
    if restarts < sweep.requeues:
        signal.signal(slurm.TIME_WARNING, lambda number, _: signals.add(number))

    jobs = sweep.frozen_jobs(array, index)
    _say(f"Starting {len(jobs)} runs on {socket.gethostname()}, attempt {restarts + 1}.")
    ended = failed = 0
    sweep.make_room()
    pool = Pool(sweep, array.task_name(index), jobs)
    with closing(pool.run(lambda: bool(signals))) as endings:
        for job, failure in endings:
            ended += 1
            if failure:
                failed += 1
                _say(f"Failed: {job.label}: {failure.cause} See {failure.log}")
            else:
                _say(f"Done: {job.label}")
    if ended < len(jobs) and signal.SIGTERM not in signals:
        _say("Time is nearly up, so this task goes back into the queue.")
        slurm.call("scontrol", "requeue", f"{os.environ['SLURM_ARRAY_JOB_ID']}_{index}")
    return int(failed > 0 or ended < len(jobs))


def _say(line: str) -> None:
    with suppress(OSError):  # a log on a full disk must not end the task
        print(line, flush=True)


if __name__ == "__main__":
    try:
        sys.exit(run_task(*sys.argv[1:]))
    except ClusterError as error:
        sys.exit(str(error))
