def test_any_user_reads_the_exact_interface_and_the_site_s_values(host):
    lines = host.check_output("sudo -u trainer cat /etc/nccl.conf").splitlines()
    assert lines[1:] == ["NCCL_DEBUG=WARN", "NCCL_IB_SL=1", "NCCL_SOCKET_IFNAME==eth0"]
