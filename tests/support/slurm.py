"""A real one-node Slurm cluster on loopback, with all its files in one folder."""

import getpass
import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager

from tests.support.lab import wait_until

CONFIG = """
ClusterName=pat
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.sock
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 State=UNKNOWN
PartitionName=main Nodes=ALL Default=YES
"""


@contextmanager
def slurm(folder):
    """Yields the variables that lead Slurm's commands to it."""
    folder.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        ports = [a.getsockname()[1], b.getsockname()[1]]
    host, user = socket.gethostname().partition(".")[0], getpass.getuser()
    config = folder / "slurm.conf"
    config.write_text(CONFIG.format(host=host, user=user, ports=ports, folder=folder))
    variables = {"SLURM_CONF": str(config)}
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed", "log")]

    def says(*command):
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, check=False)
        return done.stdout.decode().strip()

    with ExitStack() as stack, (folder / "daemons.log").open("w") as log:

        def start(*command):
            daemon = subprocess.Popen(command, env=os.environ | variables, stdout=log, stderr=log)
            stack.callback(daemon.wait)
            stack.callback(daemon.terminate)

        start("munged", "--foreground", "--force", f"--socket={folder}/munge.sock", *files)
        wait_until((folder / "munge.sock").exists, 10)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(lambda: says("sinfo", "--noheader", "--format=%t") == "idle", 30)
        yield variables
