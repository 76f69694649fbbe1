"""What a pool keeps of one agent's conversation with a server that pat did not start."""

from typing import Any

from pat_tui.domain.inference.chat import ChatRequest, Reply
from pat_tui.serving.api.chat_request import ApiProfile, chat_body
from pat_tui.serving.api.responses import ResponseOutput, ResponseStream, responses_body
from pat_tui.serving.api.stream import EventStream, ReplyStream


class Session:
    def __init__(self) -> None:
        self._last: ChatRequest | None = None  # the latest request that was answered
        self._prompt_tokens = 0  # the server's count of it
        self._outputs: dict[int, ResponseOutput] = {}

    def prepare(
        self, agent: str, request: ChatRequest, profile: ApiProfile
    ) -> tuple[dict[str, Any], EventStream]:
        """The request's body, and a reader for its reply, in the server's API."""
        if profile.api == "chat":
            return chat_body(request, profile), ReplyStream()
        if not self._last or request.added_since(self._last) is None:
            self._outputs.clear()  # a compaction cannot see hidden reasoning to drop it
        return responses_body(request, profile, agent, self._outputs), ResponseStream()

    def record(self, request: ChatRequest, stream: EventStream, reply: Reply) -> None:
        self._last, self._prompt_tokens = request, reply.usage.prompt_tokens
        if isinstance(stream, ResponseStream) and (output := stream.output(reply)):
            self._outputs[len(request.messages)] = output

    def was_truncated(self, request: ChatRequest, reply: Reply) -> bool:
        """Whether Ollama has silently dropped the oldest messages of a long prompt.

        A prompt that ends in a tool's result must have grown by a token for every two words of it.
        After other messages it may shrink, since a template may drop earlier reasoning.
        """
        added = request.added_since(self._last) if self._last else None
        if not added or added[-1].role != "tool" or reply.usage_estimated:
            return False
        words = sum(len(message.content.split()) for message in added if message.role == "tool")
        return reply.usage.prompt_tokens < self._prompt_tokens + words // 2
