"""A throw-away one-node Slurm. It needs root, and Debian's slurm-wlm, munge and iproute2."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.hpcjobs.launching import until

CLIENTS = ["sbatch", "squeue", "scancel", "scontrol", "sinfo"]
PROGRAMS = [*CLIENTS, "slurmctld", "slurmd", "munged", "mungekey", "ip", "unshare", "nsenter"]

CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
# A requeued job waits until its credential has expired.
AuthInfo=socket={root}/munge.sock,cred_expire=5
StateSaveLocation={root}/state
SlurmdSpoolDir={root}/spool
SlurmctldPidFile={root}/slurmctld.pid
SlurmdPidFile={root}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=500
SlurmdParameters=config_overrides
MailProg=/bin/true
ReturnToService=2
KillWait=3
MaxArraySize={max_array_size}
GresTypes=gpu
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1
NodeName={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=256000 Gres=gpu:a100:4
PartitionName=main Nodes=ALL Default=YES State=UP PriorityTier=1
PartitionName=urgent Nodes=ALL State=UP PriorityTier=2
PartitionName=closed Nodes=ALL State=DOWN
"""

START = """\
set -e
ip link set lo up
ip addr add 127.0.0.2/8 dev lo  # with 127.0.0.1 alone, even that address does not resolve
mungekey --create --keyfile=munge.key
munged --force --key-file="$PWD/munge.key" --socket="$PWD/munge.sock" --pid-file="$PWD/munge.pid" \
    --log-file="$PWD/munge.log" --seed-file="$PWD/munge.seed"
slurmctld -D &
slurmd -D &
touch started
read -r _  # ends with the process that holds the other end, however that one dies
"""


@contextmanager
def slurm(max_array_size):
    """Yield the environment variables that reach it.

    It lives in network and process namespaces of its own, so nothing else can connect to it and
    none of its processes outlives it.
    """
    path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    found = {name: shutil.which(name, path=path) for name in PROGRAMS}
    if os.geteuid() or not all(found.values()):
        raise RuntimeError("This needs root, and `apt-get install slurm-wlm munge iproute2`.")
    # Not pytest's folder: the path of a socket may be only about 100 bytes long.
    with tempfile.TemporaryDirectory(prefix="slurm") as folder:
        root = Path(folder)
        _configure(root, max_array_size)
        env = {"SLURM_CONF": str(root / "slurm.conf"), "PATH": path}
        log = root / "daemons.log"
        with (
            log.open("w") as output,
            subprocess.Popen(
                ["unshare", "--net", "--pid", "--fork", "--mount-proc", "bash", "-c", START],
                cwd=root,
                env=env,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
            ) as holder,
        ):
            until(lambda: (root / "started").exists() or holder.poll() is not None)
            assert holder.poll() is None, log.read_text()
            for name in CLIENTS:
                enter = f"nsenter --net=/proc/{holder.pid}/ns/net"
                # A job is inside already, and cannot see the holder.
                (root / "bin" / name).write_text(
                    f'#!/bin/sh\n[ -n "$SLURM_JOB_ID" ] && exec {found[name]} "$@"\n'
                    f'exec {enter} {found[name]} "$@"\n'
                )
                (root / "bin" / name).chmod(0o755)
            env["PATH"] = f"{root / 'bin'}:{path}"
            until(lambda: b"idle" in subprocess.run("sinfo", env=env, capture_output=True).stdout)
            yield env


def _configure(root, max_array_size):
    for name in ("state", "spool", "dev", "bin"):
        (root / name).mkdir()
    for index in range(4):
        (root / "dev" / f"gpu{index}").symlink_to(os.devnull)
    host = socket.gethostname().partition(".")[0]
    config = CONFIG.format(host=host, root=root, max_array_size=max_array_size)
    (root / "slurm.conf").write_text(config)
    (root / "gres.conf").write_text(f"Name=gpu Type=a100 File={root}/dev/gpu[0-3]\n")
