#!/bin/sh
# Gives a distribution's container image what a sealed host has. usage: container.sh PUBLIC-KEY
set -eu
if command -v apt-get; then
    apt-get update </dev/null
    DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        openssh-server procps python3 sudo </dev/null
else
    dnf install --assumeyes findutils openssh-server procps-ng python3 sudo util-linux </dev/null
fi
for user in admin trainer; do
    id "$user" || useradd --create-home --shell /bin/bash --password '*' "$user"
done
echo 'admin ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/admin
chmod u+r /etc/shadow  # AppArmor on an Ubuntu machine keeps PAM from reading Red Hat's, which has mode 0
rm -f /run/nologin
sed -i /pam_loginuid/d /etc/pam.d/sshd  # a login's id can be set only once, and a container may inherit one

echo "$1" >/etc/ssh/molecule.pub
ssh-keygen -A
mkdir -p /run/sshd /sys/kernel/mm/hugepages/hugepages-2048kB
echo 0 >/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages
