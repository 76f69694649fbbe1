"""Fetching Python packages with pip, which knows the user's mirrors and certificates."""

import subprocess
import sys

from pat_tui.domain.errors import PatError


def pip(*arguments: str, purpose: str, fix: str) -> None:
    command = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-input", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        reason = (done.stderr.strip().splitlines() or ["no reason given"])[-1]
        raise PatError(f"pip could not {purpose}: {reason.removeprefix('ERROR: ')}", fix)
