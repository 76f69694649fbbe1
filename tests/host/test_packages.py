import os

import pytest

from pat_tui.domain.errors import PatError
from pat_tui.host.install import packages
from tests.support.programs import FakePath

INSTALL = "apt-get install -y -q podman g++"


@pytest.fixture
def path(tmp_path, monkeypatch):
    """An ordinary user's Debian."""
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    path = FakePath(tmp_path / "bin", monkeypatch)
    path.add("apt-get")
    path.add("sudo", 'exec "$@"')
    return path


def install(confirm=pytest.fail):
    packages.install(["podman", "g++"], confirm)


def test_sudo_runs_only_after_the_user_agrees(path):
    def confirm(question):
        assert question == "Install podman, g++ with sudo apt-get?"
        assert path.calls() == []
        return True

    install(confirm)
    assert path.calls()[0].startswith("sudo")
    assert path.calls()[-1] == INSTALL


def test_a_user_who_declines_is_given_the_command(path):
    with pytest.raises(PatError, match=r"As root, run `apt-get install podman g\+\+`"):
        install(lambda _: False)
    assert path.calls() == []


def test_nobody_is_asked_about_a_sudo_that_is_not_there(path):
    (path.folder / "sudo").unlink()
    with pytest.raises(PatError, match="As root"):
        install()


def test_root_installs_without_sudo(path, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    install()
    assert path.calls() == ["apt-get update -qq", INSTALL]


def test_other_systems_are_told_the_packages_names(path):
    (path.folder / "apt-get").unlink()
    with pytest.raises(PatError, match=r"podman, g\+\+\nInstall these with your system's package"):
        install()
    assert path.calls() == []


def test_one_broken_apt_source_does_not_stop_the_install(path):
    path.add("apt-get", '[ "$1" != update ]')
    install(lambda _: True)
    assert path.calls()[-1] == INSTALL


def test_a_failed_install_is_an_error_and_keeps_off_standard_output(path, capfd):
    path.add("apt-get", "echo no such package; exit 100")
    with pytest.raises(PatError, match="apt-get could not install podman"):
        install(lambda _: True)
    output = capfd.readouterr()
    assert output.out == ""
    assert "no such package" in output.err


def test_only_what_is_needed_and_missing_is_named(path, monkeypatch):
    path.add("cmake")
    with pytest.raises(PatError, match=r"not installed: g\+\+, make\nRun `pat setup`"):
        packages.require(building=True)
    assert {"podman", "runc", "uidmap"} <= set(packages.missing_packages(containers=True))
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    assert "uidmap" not in packages.missing_packages(containers=True)
