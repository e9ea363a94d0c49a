CURRENT = "/opt/ampnode/pytorch/current"


def test_an_ordinary_user_computes_with_the_pinned_release(host):
    program = "import torch; print(torch.__version__.split('+')[0], torch.ones(3).sum().numpy())"
    assert host.check_output("sudo -u trainer %s -c %s", f"{CURRENT}/bin/python", program) == "2.13.0 3.0"


def test_the_environment_is_root_s_alone_to_change(host):
    assert host.check_output("sudo -u trainer find %s/ -writable -not -type l", CURRENT) == ""


def test_the_system_python_has_no_torch(host):
    assert "No module named 'torch'" in host.run("python3 -c 'import torch'").stderr


def test_current_links_to_a_folder_of_the_release(host):
    assert host.file(CURRENT).linked_to.startswith("/opt/ampnode/pytorch/2.13.0-")
