"""A real Kubernetes API server on loopback, from conda-forge. It has no kubelet and no scheduler."""

import contextlib
import json
import socket
import subprocess
import time

from .cache import built
from .controllers import from_conda_forge

NEEDS = "micromamba, which fetches Kubernetes and etcd from conda-forge, and openssl"
PACKAGES = ("kubernetes-server=1.34", "kubernetes-client=1.34", "etcd")
TOKEN = "administrator"


def _free_ports(count):
    with contextlib.ExitStack() as probes:
        bound = [probes.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in bound]


class Kubernetes:
    def __init__(self, folder):
        self.folder = folder
        self.tools = built("kubernetes-1.34", lambda to: from_conda_forge(to, *PACKAGES)) / "bin"
        self.config = folder / "kubeconfig"

    def kubectl(self, *arguments, text=None, check=True):
        command = [self.tools / "kubectl", "--kubeconfig", self.config, "--cache-dir", self.folder, *arguments]
        done = subprocess.run(command, input=text, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done.stdout

    def create(self, kind, name, **spec):
        made = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
        self.kubectl("create", "--filename=-", text=json.dumps(made))

    @contextlib.contextmanager
    def running(self):
        store, peer, port = _free_ports(3)
        store, peer = f"http://127.0.0.1:{store}", f"http://127.0.0.1:{peer}"
        self._write_credentials(port)
        etcd = ["etcd", f"--listen-client-urls={store}", f"--advertise-client-urls={store}"]
        etcd += [f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"]
        etcd += [f"--initial-cluster=default={peer}"]
        server = ["kube-apiserver", f"--etcd-servers={store}", f"--secure-port={port}", "--bind-address=127.0.0.1"]
        server += ["--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--cert-dir=."]
        server += ["--token-auth-file=tokens", "--disable-admission-plugins=ServiceAccount"]
        server += [f"--service-account-{name}" for name in ("key-file=key", "signing-key-file=key", "issuer=rig")]
        with contextlib.ExitStack() as started, (self.folder / "log").open("w") as log:
            for program, *flags in (etcd, server):
                daemon = subprocess.Popen([self.tools / program, *flags], cwd=self.folder, stdout=log, stderr=log)
                started.callback(daemon.wait)
                started.callback(daemon.kill)
            deadline = time.monotonic() + 180
            while not self.kubectl("get", "namespace", "default", check=False):
                assert daemon.poll() is None and time.monotonic() < deadline, (self.folder / "log").read_text()[-3000:]
                time.sleep(1)
            yield self

    def _write_credentials(self, port):
        subprocess.run(["openssl", "genrsa", "-out", self.folder / "key", "2048"], check=True)
        (self.folder / "tokens").write_text(f"{TOKEN},admin,1,system:masters\n")
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "apiserver.crt"}
        config = {
            "clusters": [{"name": "rig", "cluster": cluster}],
            "users": [{"name": "rig", "user": {"token": TOKEN}}],
            "contexts": [{"name": "rig", "context": {"cluster": "rig", "user": "rig"}}],
            "current-context": "rig",
        }
        self.config.write_text(json.dumps(config))
