"""Writing and submitting sbatch scripts, through submitit."""

import io
import os
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from submitit import SlurmExecutor
from submitit.core.utils import FailedJobError, FailedSubmissionError
from submitit.helpers import clean_env

from hpcjobs.cluster import ClusterError, SlurmCluster, minutes
from hpcjobs.ledger import Array, Sweep
from hpcjobs.slurm import TIME_WARNING


class Script(SlurmExecutor):
    """Submits a plain command. A pickled call would always end as COMPLETED or unexplained,
    would ignore SIGTERM, and would cost three files a task."""

    def __init__(self, folder: Path, command: str, **parameters: Any) -> None:
        super().__init__(folder)
        self.command = command
        self.update_parameters(use_srun=False, stderr_to_stdout=True, wckey=None, **parameters)

    @classmethod
    def affinity(cls) -> int:
        return 2  # a dry run needs no Slurm

    def text(self) -> str:
        return self._make_submission_file_text(self.command, "")

    def send(self) -> str:
        """Give Slurm's id for it."""
        address = {k: v for k, v in os.environ.items() if k.startswith("SLURM_CONF")}
        # SBATCH_* variables would overrule the script, and an enclosing job's would leak into it.
        with clean_env(), redirect_stderr(io.StringIO()):  # else a refusal is printed twice
            os.environ.update(address)
            try:
                return self._submit_command(self.command).job_id
            except (FailedJobError, FailedSubmissionError) as error:
                raise ClusterError(f"sbatch refused the job: {str(error).strip()}") from error


@dataclass
class Scripts:
    """The scripts of one sweep. `after` holds the Slurm ids that must end first."""

    sweep: Sweep
    cluster: SlurmCluster
    code: Path
    env: Mapping[str, str]

    def array(self, array: Array, after: Sequence[str]) -> Script:
        throttle = f"%{self.cluster.throttle}" if self.cluster.throttle else ""
        threads = max(job.threads for task in array.tasks for job in task)
        options = {
            "array": f"0-{len(array.tasks) - 1}{throttle}",
            "cpus-per-task": self.cluster.cpus or threads * (self.sweep.workers or 1),
            "output": self._log_pattern(f"{array.name}_%a"),
        }
        arguments = ["-m", "hpcjobs.task", str(self.sweep.folder), array.name]
        return self._script(array.name, arguments, options, after, gpu=array.gpu)

    def last_step(self, arguments: Sequence[str], after: Sequence[str]) -> Script:
        name = self.sweep.last_step
        options = {"cpus-per-task": self.cluster.cpus or 1, "output": self._log_pattern(name)}
        return self._script(name, arguments, options, after, gpu=False)

    def _log_pattern(self, task: str) -> str:
        folder = str(self.sweep.folder)
        if "%" in folder or "\\" in folder:
            raise ClusterError(f"Slurm cannot keep logs in {folder}: its path holds a % or a \\.")
        return str(self.sweep.task_log(task))

    def _script(
        self,
        name: str,
        arguments: Sequence[str],
        own: Mapping[str, object],
        after: Sequence[str],
        *,
        gpu: bool,
    ) -> Script:
        cluster = self.cluster
        limit = minutes(cluster.time)
        fixed = {
            **own,
            "job-name": name,
            "time": limit,
            # B: is the script itself. Slurm may send it up to a minute earlier still.
            "signal": f"B:{TIME_WARNING.name.removeprefix('SIG')}@{min(60, 5 * limit)}",
            "requeue": True,
            "dependency": f"afterany:{':'.join(after)}" if after else None,
        }
        extra = {key.lstrip("-").replace("_", "-"): value for key, value in cluster.sbatch.items()}
        if clash := sorted(extra.keys() & {*fixed, "array"}):
            raise ClusterError(
                f"cluster.sbatch may not set {clash[0]}, which the launcher sets. "
                "See cluster.time, cluster.cpus and cluster.throttle."
            )
        if not gpu:
            extra = {k: v for k, v in extra.items() if "gpu" not in k and "gres" not in k}
        options = fixed | {"gres": cluster.gres if gpu else None, "mem": cluster.memory}
        for key in ("partition", "account", "qos"):
            special = None if gpu else getattr(cluster, f"cpu_{key}")
            options[key] = special or getattr(cluster, key)
        options = {k: v for k, v in (options | extra).items() if v is not None and v is not False}
        for key, value in options.items():
            if not re.fullmatch(r"[a-z][a-z-]*", key):
                raise ClusterError(f"{key!r} in cluster.sbatch is not an sbatch option.")
            if not str(value).isprintable():
                raise ClusterError(f"The sbatch option {key!r} must be one line, not {value!r}.")

        setup = [
            f"trap '' {TIME_WARNING.name}",  # it would kill a task that is still starting
            "set -e",
            *cluster.setup,
            *(f"export {key}={shlex.quote(value)}" for key, value in self.env.items()),
            f'export PYTHONPATH={shlex.quote(str(self.code))}"${{PYTHONPATH:+:$PYTHONPATH}}"',
        ]
        # -P keeps the working directory, and so the live code, off the import path.
        command = shlex.join(["exec", sys.executable, "-P", *arguments])
        # submitit keeps its own options under these spellings, and would repeat them otherwise.
        spelled = {key.replace("-", "_"): value for key, value in options.items()}
        return Script(self.sweep.folder, command, setup=setup, additional_parameters=spelled)
