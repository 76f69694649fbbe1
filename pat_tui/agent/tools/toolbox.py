"""Carrying out an agent's calls."""

from dataclasses import dataclass

from pat_tui.agent.protocols import Forum, Shell, Submitter
from pat_tui.agent.tools import calls
from pat_tui.agent.tools.calls import BadCall, Call
from pat_tui.domain import limits
from pat_tui.domain.experiment.forum import Heading, Read
from pat_tui.domain.experiment.tool_result import ToolResult
from pat_tui.domain.inference.chat import ToolCall
from pat_tui.domain.text import cut_middle
from pat_tui.domain.units import format_score, plural
from pat_tui.domain.verdict import Submission


@dataclass(frozen=True)
class Toolbox:
    """`room` is the most characters of one result that the agent's context should take."""

    shell: Shell
    judge: Submitter
    forum: Forum | None
    room: int

    @property
    def tools(self) -> tuple[type[Call], ...]:
        return calls.SOLO_TOOLS if self.forum is None else calls.TEAM_TOOLS

    async def use(self, call: ToolCall, seconds_left: float | None) -> ToolResult:
        try:
            return await self._use(calls.check_call(call, self.tools), seconds_left)
        except BadCall as mistake:
            return ToolResult(f"Error: {mistake}")

    async def _use(self, call: Call, seconds_left: float | None) -> ToolResult:
        shown = min(self.room, limits.SHOWN_OUTPUT)
        match call:
            case calls.RunShell(command=command, timeout=asked):
                timeout = min(asked or limits.COMMAND_SECONDS, limits.COMMAND_SECONDS_MOST)
                if seconds_left is not None:
                    timeout = min(timeout, max(1.0, seconds_left))
                result = await self.shell.run(command, timeout, shown)
                return ToolResult(str(result) or "[No output.]", result.seconds)
            case calls.WriteFile(path=path, content=content):
                result = await self.shell.write_file(path, content)
                text = f"Wrote {path}." if result.ok else f"Error: {result}"
                return ToolResult(cut_middle(text, shown), result.seconds)
            case calls.Submit():
                submission = await self.judge.submit()
                return ToolResult(cut_middle(_receipt(submission), shown), effect=submission)
        assert self.forum is not None
        return await self._use_forum(call, self.forum)

    async def _use_forum(self, call: Call, forum: Forum) -> ToolResult:
        match call:
            case calls.ForumPost(title=title, body=body, reply_to=reply_to):
                if reply_to:
                    _require_post(forum, reply_to)
                best = self.judge.best
                post = forum.post(title, body, reply_to or None, best.score if best else None)
                return ToolResult(f"Posted as #{post.heading.id}.", effect=post)
            case calls.ForumRead(id=number):
                _require_post(forum, number)
                post = await forum.read(number)
                text = f"{_line(post.heading)}\n\n{cut_middle(post.body, self.room)}"
                return ToolResult(text, effect=Read(post.team, number))
        lines = [_line(heading) for heading in forum.headings()]
        if not lines:
            return ToolResult("There are no posts yet.")
        return ToolResult(
            cut_middle("\n".join([f"{plural(len(lines), 'post')}:", *lines]), self.room)
        )


def _require_post(forum: Forum, number: int) -> None:
    if number not in forum:
        raise BadCall("There is no post with that id. forum_list shows the ids.")


def _line(heading: Heading) -> str:
    reply = f", reply to #{heading.reply_to}" if heading.reply_to else ""
    score = format_score(heading.score)
    return f"#{heading.id} by {heading.author} (score {score}{reply}): {heading.title}"


def _receipt(submission: Submission) -> str:
    same = f"Same files as submission {submission.number}. " if submission.unchanged else ""
    verdict = submission.verdict
    if verdict is None:
        return f"{same}Received. Your files are judged as they stand when your budget ends."
    if verdict.status == "error":  # its text may quote the verifier's source or hidden data
        return "The verifier failed, so there is no score. You may submit again."
    outcome = "Invalid." if verdict.score is None else f"Score: {format_score(verdict.score)}."
    return f"{same}{outcome} {verdict.feedback}".strip()
