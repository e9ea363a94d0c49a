"""Debian's real Slurm on a sealed host, which is a cluster of one node.

    class Node(WithSlurm, Server): ...

The packages are only unpacked, so no script of theirs runs. Daemons run as root, with no systemd and no cgroups.
"""

import re
import shlex
import shutil
import subprocess
import time

from . import RIG
from .cache import built, fingerprint
from .image import FORBIDDEN, INSTALLED, _debootstrap, image

PACKAGES = "slurmd,slurmctld,slurm-client,munge"
# Slurm names a job's GPUs to its hooks only if their files are real devices.
DEVICES = ("null", "zero", "full", "urandom")
UNPACK = """
for deb in /srv/slurm/*.deb; do
    dpkg-query --show "$(dpkg-deb --field "$deb" Package)" >/dev/null 2>&1 || dpkg-deb --extract "$deb" /unpacked
done
rm -rf /unpacked/usr/share
"""
CONFIG = """\
ClusterName=rig
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
StateSaveLocation=/var/spool/slurmctld
SlurmdSpoolDir=/var/spool/slurmd
SlurmctldLogFile=/var/log/slurmctld.log
SlurmdLogFile=/var/log/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
MessageTimeout=5
GresTypes=gpu
NodeName={node} NodeHostname={host} NodeAddr=127.0.0.1 CPUs=4{gres}
PartitionName=all Nodes=ALL Default=YES
Include /etc/slurm/site.conf
"""


def slurm_files():
    def build(folder):
        work = folder.with_name(f"{folder.name}.work")
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir()
        names = _debootstrap("--print-debs", f"{INSTALLED},{PACKAGES}", work / "simulation").split()
        if any(FORBIDDEN.fullmatch(name) for name in names):
            raise RuntimeError(f"refusing to unpack an init system, udev, a kernel or a boot loader: {names}")
        _debootstrap("--download-only", f"{INSTALLED},{PACKAGES}", work / "offer")
        (work / "root.base").symlink_to(image() / "root")
        debs = f"{work}/offer/var/cache/apt/archives:/srv/slurm"
        subprocess.run([RIG / "seal", work / "root", debs, "--", "sh", "-ec", UNPACK], check=True)
        (work / "root.upper/unpacked/usr").rename(folder)
        shutil.rmtree(work)

    return built(f"slurm-{fingerprint(INSTALLED, PACKAGES, UNPACK)}", build)


class WithSlurm:
    """Slurm's name for the node is not the host's. Its GPUs are links to harmless devices."""

    slurm_gpus = 0

    @property
    def node(self):
        return f"n-{self.name}"

    def dress(self, layer):
        super().dress(layer)
        shutil.copytree(slurm_files(), layer / "usr", symlinks=True, dirs_exist_ok=True)
        for daemon in ("slurmctld", "slurmd", "slurmstepd"):
            (layer / "usr/sbin" / daemon).symlink_to(f"{daemon}-wlm")
        gres = f" Gres=gpu:{self.slurm_gpus}" * bool(self.slurm_gpus)
        (layer / "etc/slurm").mkdir(parents=True)
        (layer / "etc/slurm/slurm.conf").write_text(CONFIG.format(host=self.name, node=self.node, gres=gres))
        (layer / "etc/slurm/cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # which asks for none until it is used
        devices = "".join(f"Name=gpu File=/dev/nvidia{minor}\n" for minor in range(self.slurm_gpus))
        (layer / "etc/slurm/gres.conf").write_text(devices)

    def start(self):
        super().start()
        self.run(
            "mkdir -p /etc/munge /run/munge /var/lib/munge /var/log/munge /var/spool/slurmctld /var/spool/slurmd"
            " && mungekey && munged"
        )
        self.configure_slurm()
        return self

    def configure_slurm(self, *lines):
        """Starts Slurm anew, with these lines at the end of slurm.conf. It keeps its jobs and the node's state."""
        self.stop_daemons("slurmd", "slurmctld")
        self.run(f"printf '%s\\n' {shlex.join(lines)} >/etc/slurm/site.conf && slurmctld")
        self.start_slurmd()

    def stop_daemons(self, *names):
        """Nobody reaps on this host, so a daemon that has ended stays as a zombie."""
        for name in names:
            self.run(
                f"pid=$(cat /run/{name}.pid) && kill $pid || exit 0; "
                "while grep -qs 'State:.[^Z]' /proc/$pid/status; do sleep 0.1; done"
            )

    def start_slurmd(self, rebooted=False):
        """With -b, slurmd tells the controller that the machine has just booted."""
        devices = "".join(f"ln -sf {DEVICES[minor]} /dev/nvidia{minor}; " for minor in range(self.slurm_gpus))
        self.run(f"{devices}slurmd {'-b' * rebooted}")
        self.until(lambda: not re.search("UNKNOWN|NOT_RESPONDING", self.slurm_state()))

    def reboot_for_slurm(self):
        self.stop_daemons("slurmd")
        time.sleep(2)  # Slurm compares whole seconds
        self.start_slurmd(rebooted=True)
        self.until(lambda: "DOWN" in self.slurm_state())

    def slurm_state(self):
        return re.search(r"\bState=(\S+)", self.run(f"scontrol show node {self.node}").stdout)[1]

    def slurm_reason(self):
        found = re.search(r"Reason=(.*) \[", self.run(f"scontrol show node {self.node}").stdout)
        return found[1] if found else ""

    def drained(self):
        return "DRAIN" in self.slurm_state()

    def administer(self, state, reason=""):
        self.run(shlex.join(["scontrol", "update", f"NodeName={self.node}", f"State={state}", f"Reason={reason}"]))

    def submit(self, command="sleep 600", gpus=0, until="RUNNING"):
        flags = f"--parsable --output=/dev/null --chdir=/tmp {f'--gres=gpu:{gpus}' * bool(gpus)}"
        job = self.run(f"sbatch {flags} --wrap {shlex.quote(command)}", user="trainer").stdout.strip()
        self.until(lambda: not until or self.job_state(job) == until)
        return job

    def job_state(self, job):
        return self.run(f"squeue --noheader --states=all --jobs={job} --format=%T").stdout.strip()

    def until(self, condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, self.run("tail -n 25 /var/log/slurm*.log").stdout
            time.sleep(0.5)
