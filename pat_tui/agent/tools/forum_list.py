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
        read = deps.forum.read_by(deps.agent.team, deps.agent.id)
        marks = deps.spec.agent_version > 1
        lines = [f"{plural(len(headings), 'post')}:"]
        lines += [format_heading(each, unread=marks and each.id not in read) for each in headings]
        return ToolResult(cut_middle("\n".join(lines), deps.max_result_chars))


def format_heading(heading: Heading, *, unread: bool = False) -> str:
    facts = (
        f"score {format_score(heading.score)}",
        f"reply to #{heading.reply_to}" if heading.reply_to else "",
        f"submission {heading.attached} attached" if heading.attached else "",
        "unread" if unread else "",
    )
    return f"#{heading.id} by {heading.author} ({', '.join(filter(None, facts))}): {heading.title}"
