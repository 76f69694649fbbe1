"""The tool that lists the titles in the forum of the agent's team."""

from pat_tui.agent.protocols import AgentDeps
from pat_tui.agent.tools.tool import Tool
from pat_tui.domain.experiment.forum import Heading
from pat_tui.domain.experiment.tool_result import ToolResult
from pat_tui.domain.text import cut_middle
from pat_tui.domain.units import format_score, plural


class ForumList(Tool):
    name = "forum_list"
    needs_forum = True

    async def run(self, deps: AgentDeps) -> ToolResult:
        headings = deps.forum.headings(deps.agent.team, deps.agent.id)
        if not headings:
            return ToolResult("There are no posts yet.")
        lines = [f"{plural(len(headings), 'post')}:", *map(format_heading, headings)]
        return ToolResult(cut_middle("\n".join(lines), deps.max_result_chars))


def format_heading(heading: Heading) -> str:
    reply = f", reply to #{heading.reply_to}" if heading.reply_to else ""
    score = format_score(heading.score)
    return f"#{heading.id} by {heading.author} (score {score}{reply}): {heading.title}"
