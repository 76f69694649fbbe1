"""Installs the programs that the tests need and pat does not. `make test` runs it."""

import os
import sys

from pat_tui.cli.output.steps import TerminalProgress
from pat_tui.cli.output.terminal import confirm
from pat_tui.domain.errors import PatError
from pat_tui.host.install import packages
from pat_tui.host.progress import report_to

# Containers borrow the host's /usr, so a program elsewhere on the PATH would not do.
_PACKAGES = {"/usr/bin/gcc": "gcc", "/usr/bin/g++": "g++", "/usr/bin/pgrep": "procps"}

if __name__ == "__main__":
    report_to(TerminalProgress())
    try:
        if missing := [name for path, name in _PACKAGES.items() if not os.path.exists(path)]:
            packages.install(missing, confirm)
    except PatError as error:
        sys.exit(f"error: {error}")
