"""The tool that reads one post in the forum of the agent's team."""

from pat_tui.agent.protocols import AgentDeps
from pat_tui.agent.tools.forum_list import format_heading
from pat_tui.agent.tools.tool import BadCall, Tool
from pat_tui.domain.experiment.forum import Read
from pat_tui.domain.experiment.tool_result import ToolResult
from pat_tui.domain.text import cut_middle


class ForumRead(Tool):
    name = "forum_read"
    needs_forum = True
    id: int

    async def run(self, deps: AgentDeps) -> ToolResult:
        require_post(deps, self.id)
        post = await deps.forum.read(deps.agent.team, deps.agent.id, self.id)
        text = f"{format_heading(post.heading)}\n\n{cut_middle(post.body, deps.max_result_chars)}"
        return ToolResult(text, effect=Read(post.team, self.id))


def require_post(deps: AgentDeps, number: int) -> None:
    if not deps.forum.has_post(deps.agent.team, number):
        raise BadCall("There is no post with that id. forum_list shows the ids.")
