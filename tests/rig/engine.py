"""Stands in for a container engine. As a program it is the client: engine.py SOCKET run [FLAG...] IMAGE COMMAND...

As with Docker, a container is the daemon's child and gets none of the client's environment. It has its own processes,
network and /dev/shm, in real namespaces. Its files are this machine's.
"""

import argparse
import contextlib
import json
import shlex
import socket
import subprocess
import sys
import threading

ENTER = 'ip link set lo up && mount -t tmpfs -o "size=$0" shm /dev/shm && echo A banner && exec "$@"'


@contextlib.contextmanager
def engine(folder):
    """Yields the client's path, and the list of the containers that were started."""
    address, containers = str(folder / "socket"), []
    client = folder / "docker"
    client.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-I", "-S", __file__, address])} "$@"\n')
    client.chmod(0o755)

    def serve(connection):
        message, streams, _, _ = socket.recv_fds(connection, 1 << 16, 3)
        with connection, contextlib.ExitStack() as files:
            stdin, stdout, stderr = (files.enter_context(open(stream, "rb")) for stream in streams)
            container = _start(json.loads(message), stdin, stdout, stderr)
            containers.append(container)
            files.close()
            with contextlib.suppress(BrokenPipeError):
                connection.send(str(container.wait()).encode())

    def listen():
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()

    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        threading.Thread(target=listen, daemon=True).start()
        try:
            yield client, containers
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            for container in containers:
                container.kill()


def _start(words, stdin, stdout, stderr):
    parser = argparse.ArgumentParser()
    parser.add_argument("-i", action="store_true")
    parser.add_argument("--shm-size", default="64m")
    parser.add_argument("--ulimit", default="nofile=1024")
    parser.add_argument("image")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    asked = parser.parse_args(words[1:])
    apart = ["unshare", "--net", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc"]
    return subprocess.Popen(
        [*apart, "sh", "-c", ENTER, asked.shm_size, "prlimit", f"--{asked.ulimit}", *asked.command],
        env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"},
        stdin=stdin if asked.i else subprocess.DEVNULL,
        stdout=stdout,
        stderr=stderr,
    )


if __name__ == "__main__":
    with socket.socket(socket.AF_UNIX) as daemon:
        daemon.connect(sys.argv[1])
        socket.send_fds(daemon, [json.dumps(sys.argv[2:]).encode()], [0, 1, 2])
        sys.exit(int(daemon.recv(16)))
