"""Stands in for Podman: a container is a sealed Debian host, whatever the image, and no option has any effect."""

import os
import shlex
import sys

from .hosts import Host

verb, *arguments = sys.argv[1:]
words = [each for each in arguments if each != "--interactive"]
if verb == "info":
    print(os.environ["ROOTLESS"])
elif verb == "run":
    (name,) = (each.removeprefix("--name=") for each in words if each.startswith("--name="))
    Host(f"pod-{name}").start().run("userdel admin; userdel trainer; rm /etc/sudoers.d/admin")
elif verb == "exec":
    host = Host(f"pod-{words[0]}")
    os.execvp("ssh", ["ssh", "-F", host.ssh_config, f"root@{host.name}", shlex.join(words[1:])])
elif verb == "rm":
    Host(f"pod-{words[-1]}").stop()
else:
    sys.exit(f"no stand-in for podman {verb}")
