"""OpenAI's Codex CLI as a harness: where it is, its settings, and how to start it."""

import json
import re
import shlex
from importlib import metadata
from pathlib import Path

from pat_tui.agent.harnesses.cli_protocol import CLI_FOLDER, Installation
from pat_tui.agent.harnesses.responses import CliRequest
from pat_tui.domain.errors import BadInput
from pat_tui.domain.inference.chat import ToolCall, ToolSpec, json_object

_PACKAGE = "openai-codex-cli-bin"
_HOME = "/dev/shm/codex"  # under /tmp, Codex would not set up its apply_patch command
_YEAR_MS = 365 * 24 * 3600 * 1000
_VARYING = re.compile(r"^(Chunk ID|Wall time): .*", re.MULTILINE)
_REFUSALS = ("failed to parse function arguments", "unsupported call")

_SETTINGS: dict[str, object] = {
    # A name that Codex does not know, so that every model gets its general prompt and tools.
    "model": "pat",
    "model_provider": "pat",
    "model_providers.pat.name": "pat",
    "model_providers.pat.wire_api": "responses",
    "model_providers.pat.stream_idle_timeout_ms": _YEAR_MS,
    # The engine does the retrying.
    "model_providers.pat.request_max_retries": 0,
    "model_providers.pat.stream_max_retries": 0,
    "features.unbounded_connection_retries": False,
    # The container is the sandbox. Codex would tell the model that it has a network.
    "approval_policy": "never",
    "sandbox_mode": "danger-full-access",
    "include_permissions_instructions": False,
    # An image's /etc/profile would replace the task's PATH.
    "allow_login_shell": False,
    "shell_environment_policy.exclude": ["TOKIO_WORKER_THREADS"],
    # Agents of its own would make a team of any size.
    "agents.enabled": False,
    "features.multi_agent": False,
    # These need a network, a person, or a model that sees.
    "analytics.enabled": False,
    "features.apps": False,
    "features.goals": False,
    "features.plugins": False,
    "features.view_image": False,
    "skills.bundled.enabled": False,
    "tools.experimental_request_user_input.enabled": False,
    "web_search": "disabled",
}


class Codex:
    name = "Codex"
    least_context = 16_384
    shell_tool = ToolSpec(
        "exec_command",
        "Runs a shell command.",
        {"type": "object", "properties": {"cmd": {"type": "string"}}, "required": ["cmd"]},
    )

    def installation(self) -> Installation:
        try:
            package = metadata.distribution(_PACKAGE)
        except metadata.PackageNotFoundError:
            raise BadInput(
                "--harness codex needs the Codex CLI, which is an optional extra",
                "Install pat again as pat-tui[codex]; in its checkout, run: pip install '.[codex]'",
            ) from None
        return Installation(Path(str(package.locate_file("codex_cli_bin"))), package.version)

    def command(self, url: str, tokens: int) -> str:
        settings = _SETTINGS | {"model_providers.pat.base_url": url, "model_context_window": tokens}
        words = [f"{CLI_FOLDER}/bin/codex", "exec", "--json", "--ephemeral", "--strict-config"]
        words += [f"--config={name}={json.dumps(value)}" for name, value in settings.items()]
        # It would start a thread for each of the host's cores, and threads count as processes.
        environment = f"CODEX_HOME={_HOME} TOKIO_WORKER_THREADS=2"
        return f"mkdir -p {_HOME} && {environment} exec {shlex.join(words)} --skip-git-repo-check -"

    def compacts(self, request: CliRequest) -> bool:
        turn = json_object(request.metadata.get("x-codex-turn-metadata", "")) or {}
        return turn.get("request_kind") == "compaction"

    def shell_command(self, call: ToolCall) -> str | None:
        command = (json_object(call.arguments) or {}).get("cmd")
        return command if call.name == self.shell_tool.name and isinstance(command, str) else None

    def gist(self, result: str) -> str:
        return _VARYING.sub("", result)

    def refused(self, result: str) -> bool:
        return result.startswith(_REFUSALS)
