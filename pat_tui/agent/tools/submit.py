"""The tool that hands the agent's files to the verifier."""

from pat_tui.agent.protocols import AgentDeps
from pat_tui.agent.tools.tool import Tool
from pat_tui.domain.experiment.tool_result import ToolResult
from pat_tui.domain.text import cut_middle
from pat_tui.domain.units import format_score
from pat_tui.domain.verdict import Submission


class Submit(Tool):
    name = "submit"

    async def run(self, deps: AgentDeps) -> ToolResult:
        submission = await deps.submissions.submit()
        text = cut_middle(_describe(submission), deps.max_output_chars)
        return ToolResult(text, effect=submission)


def _describe(submission: Submission) -> str:
    same = f"Same files as submission {submission.number}. " if submission.unchanged else ""
    verdict = submission.verdict
    if verdict is None:
        return f"{same}Received. Your files are judged as they stand when your budget ends."
    if verdict.status == "error":  # its text may quote the verifier's source or hidden data
        return "The verifier failed, so there is no score. You may submit again."
    outcome = "Invalid." if verdict.score is None else f"Score: {format_score(verdict.score)}."
    return f"{same}{outcome} {verdict.feedback}".strip()
