FILE = "/etc/sysctl.d/90-ampnode.conf"


def test_the_values_are_in_force(host):
    assert host.sysctl("net.ipv4.tcp_keepalive_probes") == 4
    assert host.sysctl("net.ipv4.tcp_rmem").split() == ["4096", "131072", "33554432"]


def test_the_file_brings_them_back_as_a_boot_would(host):
    with host.sudo():
        host.run_expect([0], "sysctl --write net.ipv4.tcp_keepalive_probes=9")
        host.run("sysctl --load %s", FILE)  # the keys outside net.ipv4 are read-only here
    assert host.sysctl("net.ipv4.tcp_keepalive_probes") == 4


def test_a_read_only_key_is_saved_and_a_missing_one_is_not(host):
    saved = dict(line.split(" = ") for line in host.file(FILE).content_string.splitlines()[1:])
    assert int(saved["vm.max_map_count"]) >= 1048576
    assert "vm.no_such_key" not in saved
