POOL = "/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages"


def test_the_pool_has_the_size_asked_for(host):
    assert int(host.file(POOL).content_string) == 32


def test_both_settings_are_written_again_at_boot(host):
    lines = host.file("/etc/tmpfiles.d/ampnode-hugepages.conf").content_string.splitlines()[1:]
    assert lines == [f"w {POOL} - - - - 32", "w /sys/kernel/mm/transparent_hugepage/enabled - - - - always"]
