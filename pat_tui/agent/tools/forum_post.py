"""The tool that posts to the forum of the agent's team."""

from typing import Annotated

from pydantic import AfterValidator, Field

from pat_tui.agent.protocols import AgentDeps
from pat_tui.agent.tools.forum_read import require_post
from pat_tui.agent.tools.tool import WELL_FORMED, Tool
from pat_tui.domain import limits
from pat_tui.domain.experiment.tool_result import ToolResult


def _title(text: str) -> str:
    if not (title := " ".join(text.split())):
        raise ValueError("should not be empty")
    return title


class ForumPost(Tool):
    name = "forum_post"
    needs_forum = True
    title: Annotated[str, Field(max_length=limits.POST_TITLE), WELL_FORMED, AfterValidator(_title)]
    body: Annotated[str, Field(max_length=limits.POST_BODY), WELL_FORMED]
    reply_to: int | None = None

    async def run(self, deps: AgentDeps) -> ToolResult:
        if reply_to := self.reply_to or None:
            require_post(deps, reply_to)
        agent, best = deps.agent, deps.submissions.best
        score = best.score if best else None
        post = deps.forum.post(agent.team, agent.id, self.title, self.body, reply_to, score)
        return ToolResult(f"Posted as #{post.heading.id}.", effect=post)
