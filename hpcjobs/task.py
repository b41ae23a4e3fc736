"""One task of an array, as Slurm starts it: `python -m hpcjobs.task SWEEP_FOLDER ARRAY`."""

import os

_GPU_VARIABLE = "HPCJOBS_GIVEN_GPU"


def given_gpu() -> bool:
    """Whether this task was allocated a GPU."""
    return os.environ.get(_GPU_VARIABLE) == "1"
