"""The system programs that pat needs, and installing them on Debian and Ubuntu."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence

from pat_tui.domain.errors import PatError
from pat_tui.host.progress import say

# Each program, with the Debian package that holds it.
_FOR_CONTAINERS = {
    "podman": "podman",
    "runc": "runc",
    "newuidmap": "uidmap",
    "/usr/bin/python3": "python3",
}
_FOR_BUILDING = {"cmake": "cmake", "c++": "g++", "make": "make"}


def missing_packages(*, containers: bool = False, building: bool = False) -> list[str]:
    needed = (_FOR_CONTAINERS if containers else {}) | (_FOR_BUILDING if building else {})
    if os.path.exists("/sys/fs/cgroup/cgroup.controllers") and shutil.which("crun"):
        needed.pop("runc", None)  # crun fails only on the older cgroup layouts
    if os.geteuid() == 0:
        needed.pop("newuidmap", None)
    return [package for program, package in needed.items() if not shutil.which(program)]


def require(*, containers: bool = False, building: bool = False) -> None:
    if missing := missing_packages(containers=containers, building=building):
        raise PatError(f"not installed: {', '.join(missing)}", "Run `pat setup`.")


def install(packages: Sequence[str], confirm: Callable[[str], bool]) -> None:
    """Installs with apt-get. Uses sudo only if `confirm` allows it."""
    names = ", ".join(packages)
    if not shutil.which("apt-get"):
        raise PatError(
            f"not installed: {names}",
            "Install these with your system's package manager (they are Debian's names), "
            "then run `pat setup` again.",
        )
    # One broken third-party source fails the update, though the install would still work.
    script = (
        "apt-get update -qq; DEBIAN_FRONTEND=noninteractive "
        f"apt-get install -y -q {shlex.join(packages)}"
    )
    command = ["sh", "-c", script]
    if os.geteuid() != 0:
        if not shutil.which("sudo") or not confirm(f"Install {names} with sudo apt-get?"):
            raise PatError(
                f"not installed: {names}",
                f"As root, run `apt-get install {shlex.join(packages)}`; then `pat setup` again.",
            )
        command.insert(0, "sudo")
    say(f"Installing {names}")
    if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
        raise PatError(f"apt-get could not install {names}", "Its own message is above.")
