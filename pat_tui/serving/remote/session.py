"""What a pool keeps of one agent's conversation with a server that pat did not start."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pat_tui.domain.inference.chat import ChatRequest, Message, Reply
from pat_tui.serving.api.responses import Output


@dataclass
class Session:
    """`request` is the last that was answered, and `prompt_tokens` the server's count of it."""

    request: ChatRequest | None = None
    prompt_tokens: int = 0
    outputs: dict[int, Output] = field(default_factory=dict)

    def added(self, request: ChatRequest) -> Sequence[Message] | None:
        return request.added_since(self.request) if self.request else None

    def was_cut(self, request: ChatRequest, reply: Reply) -> bool:
        """Ollama drops the oldest messages of a long prompt, the task first, and does not say so.

        Only a prompt that ends in a result must grow: after other messages, a template may drop
        earlier reasoning. No tokenizer gets two words into a token on average.
        """
        added = self.added(request)
        if not added or added[-1].role != "tool" or reply.usage_estimated:
            return False
        words = sum(len(message.content.split()) for message in added if message.role == "tool")
        return reply.usage.prompt_tokens < self.prompt_tokens + words // 2
