def test_check_mode_changed_nothing(host):
    with host.sudo():
        assert (
            host.check_output("find /etc /opt /var/lib /var/tmp -name '*ampnode*' -o -name nccl.conf -o -name dkms")
            == ""
        )
    assert host.file("/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages").content_string == "0\n"
    assert host.sysctl("net.ipv4.tcp_keepalive_probes") != 4
    assert host.run("dpkg --status python3-venv").rc != 0
