"""Other projects' programs, each installed once in an environment of its own."""

import os
import subprocess
import sys

from pat_tui.host.folders import cache_folder
from pat_tui.host.progress import step
from pat_tui.serving.build import RELEASE

MINI_SWE_AGENT = "2.4.6"


def llama_cpp_python():
    return _python(f"llama-cpp-python-{RELEASE}", [f"llama-cpp-python[server]=={RELEASE}"])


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
        with step(f"Installing {name} (once; it may have to be compiled)"):
            subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
            environment = os.environ | {"CMAKE_ARGS": "-DLLAVA_BUILD=OFF"}
            for words in installs:
                install = [python, "-m", "pip", "install", "-q", "--no-warn-conflicts", *words]
                subprocess.run(install, check=True, env=environment)
        (home / "ready").touch()
    return python
