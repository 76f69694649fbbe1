"""Other projects' programs, each installed once in an environment of its own."""

import subprocess
import sys

from pat_tui.host.folders import cache_folder
from pat_tui.host.progress import step

MINI_SWE_AGENT = "2.4.6"


def mini_swe_agent():
    """Without its model clients, which a scripted model does not use."""
    return _python(
        f"mini-swe-agent-{MINI_SWE_AGENT}",
        ["--no-deps", f"mini-swe-agent=={MINI_SWE_AGENT}"],
        ["jinja2", "platformdirs", "pydantic", "python-dotenv", "pyyaml", "rich"],
    )


def _python(name, *installs):
    home = cache_folder("benchmarks", name)
    python = home / "bin" / "python"
    if not (home / "ready").exists():
        with step(f"Installing {name} (once)"):
            subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
            for words in installs:
                install = [python, "-m", "pip", "install", "-q", "--no-warn-conflicts", *words]
                subprocess.run(install, check=True)
        (home / "ready").touch()
    return python
