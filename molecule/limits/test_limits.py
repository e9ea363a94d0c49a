import re


def new_login(host, command):
    return host.check_output("sudo runuser --login trainer --command %s", command)


def test_a_login_gets_65535_files_or_all_that_its_container_allows(host):
    allowed = int(re.search(r"open files +\d+ +(\d+)", host.file("/proc/1/limits").content_string)[1])
    assert int(new_login(host, "ulimit -Sn")) >= min(65535, allowed) > 1024


def test_a_login_may_lock_all_that_the_hard_limit_allows(host):
    assert new_login(host, "ulimit -Sl") == new_login(host, "ulimit -Hl")


def test_the_site_s_higher_limit_is_not_lowered(host):
    lines = host.file("/etc/security/limits.d/90-ampnode.conf").content_string.splitlines()
    assert "root soft nofile 70000" in lines
