"""Hosts in rootless Podman, made from $MOLECULE_IMAGE. usage: python -m rig.containers start|stop PLATFORM-AS-JSON

They are reached as the sealed hosts are, over SSH, so a scenario cannot tell the two apart.
"""

import json
import os
import shutil
import subprocess
import sys

from . import RIG
from .hosts import Host

OPTIONS = (
    "--network=bridge",  # so that it has an eth0 and kernel settings of its own
    "--security-opt=unmask=/proc/sys",  # with no root outside, only its own can be written
    "--tmpfs=/sys/kernel/mm/hugepages",  # a stand-in: huge pages cannot be namespaced
    "--cap-add=AUDIT_WRITE,NET_ADMIN,SYS_CHROOT",
)
SSHD = "/usr/sbin/sshd -i -o AuthorizedKeysFile=/etc/ssh/molecule.pub"


def podman(*arguments, **how):
    return subprocess.run(["podman", *arguments], check=True, stdout=subprocess.PIPE, text=True, **how).stdout


class Container(Host):
    def start(self):
        if podman("info", "--format={{.Host.Security.Rootless}}").strip() != "true":
            sys.exit("run this without root: in root's Podman the roles would change this machine's kernel settings")
        self.stop()
        self.folder.mkdir(parents=True)
        key = self.folder / "key"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key], check=True)
        podman("run", "--detach", f"--name={self.name}", *OPTIONS, os.environ["MOLECULE_IMAGE"], "sleep", "infinity")
        set_up, public = (RIG / "container.sh").read_text(), key.with_suffix(".pub").read_text().strip()
        podman("exec", "--interactive", self.name, "sh", "-s", public, input=set_up)

        if not self.ssh_config.exists():
            self.ssh_config.write_text(f'Include "{self.folder.parent}/*/ssh_config"\nHost *\n  ProxyCommand false\n')
        (self.folder / "ssh_config").write_text(
            f"Host {self.name}\n"
            f"  ProxyCommand podman exec --interactive {self.name} {SSHD}\n"
            f'  IdentityFile "{key}"\n'
            "  StrictHostKeyChecking no\n  UserKnownHostsFile /dev/null\n  LogLevel ERROR\n  BatchMode yes\n"
        )
        (self.folder / "variables.json").write_text(json.dumps({"ampnode_lock": str(self.folder / "ampnode.lock")}))

    def stop(self):
        podman("rm", "--force", "--ignore", "--time=0", self.name)
        shutil.rmtree(self.folder, ignore_errors=True)


if __name__ == "__main__":
    platform = json.loads(sys.argv[2])
    if sys.argv[1] == "start" and set(platform) & {"os", "real_packages"}:
        sys.exit(f"{platform['name']} plays a GPU server, which only a sealed host can: unset MOLECULE_IMAGE")
    getattr(Container(platform["name"]), sys.argv[1])()
