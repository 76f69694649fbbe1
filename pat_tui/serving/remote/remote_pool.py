"""A running OpenAI-compatible server that pat did not start, or several as replicas."""

import math
import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import NoReturn

from yarl import URL

from pat_tui.domain.errors import BadInput, PatError
from pat_tui.domain.experiment.spec import ModelSpec
from pat_tui.domain.inference.chat import (
    BillingHook,
    ChatRequest,
    ContextOverflow,
    Reply,
    ServingStats,
    unmetered,
)
from pat_tui.domain.inference.serving import RemoteServing
from pat_tui.domain.machine import ReplicaSample, ServingSample
from pat_tui.serving.api.chat_request import ApiProfile, chat_body
from pat_tui.serving.api.errors import (
    PoolFull,
    RateLimited,
    ServerError,
    ServerTimeout,
    Unreachable,
)
from pat_tui.serving.api.responses import ResponseStream, responses_body
from pat_tui.serving.api.retry import with_retries
from pat_tui.serving.api.stream import ReplyStream
from pat_tui.serving.llamacpp.probes import find_profile
from pat_tui.serving.llamacpp.replica import Report
from pat_tui.serving.remote.compat import first_profile, lesson
from pat_tui.serving.remote.endpoints import Endpoint, StickyRouter
from pat_tui.serving.remote.session import Session
from pat_tui.serving.scheduling.scheduler import Scheduler
from pat_tui.serving.scheduling.state import SchedulerState
from pat_tui.serving.scheduling.token_estimates import PromptSizes

_PATIENCE = 10  # times the timeout, for which a server may say that it is busy
_LEAST_ROOM = 256  # tokens: with less, each request goes alone, so a full cache is no fault of ours
_REPEAT_SECONDS = 600.0  # before the same kind of incident is stored again


def server_url(text: str) -> str:
    """With a comma between replicas. A plus does as well, since --vary splits at commas."""
    urls = [_address(part) for part in re.split(r"[,+\s]+(?=https?://)|,", text.strip(", "))]
    if len(set(urls)) < len(urls):
        raise BadInput("--server has the same address twice", "Give each replica once.")
    return ",".join(urls)


def _address(text: str) -> str:
    example = "such as http://localhost:8080/v1"
    try:
        url = URL(text.strip())
    except ValueError:
        url = URL()
    if url.user or url.password or url.query_string:
        raise BadInput(
            "--server is stored with the run, so it must not hold a password or a query",
            f"Put the key in PAT_API_KEY, and give an address {example}.",
        )
    if url.scheme not in ("http", "https") or not url.host:
        raise BadInput(f"--server {text} is not a web address", f"Give one {example}.")
    path = url.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/responses")
    return str(url.with_path(path or "/v1"))


@asynccontextmanager
async def open_remote(
    serving: RemoteServing, model: ModelSpec, report: Report
) -> AsyncIterator["RemotePool"]:
    async with AsyncExitStack() as stack:
        endpoints = [
            await stack.enter_async_context(
                Endpoint(number, url, serving.slots, serving.timeout, serving.kv_tokens)
            )
            for number, url in enumerate(serving.urls, start=1)
        ]
        template = await _template(endpoints, model) if serving.make == "llama-server" else None
        pool = RemotePool(endpoints, serving, model, template, report)
        stack.push_async_callback(pool.scheduler.close)
        yield pool


async def _template(endpoints: Sequence[Endpoint], model: ModelSpec) -> ApiProfile | None:
    """None from a router of several models, which has no one template."""
    try:
        told = "chat_template_caps" in await endpoints[0].ask("/props")
        return await find_profile(endpoints[0], model) if told else None
    except (Unreachable, ServerTimeout) as fault:
        raise endpoints[0].explained(fault) from None
    except ServerError:
        return None


class RemotePool:
    """A slot is one request in flight. Requests go in while the server's KV cache has room."""

    def __init__(
        self,
        endpoints: Sequence[Endpoint],
        serving: RemoteServing,
        model: ModelSpec,
        template: ApiProfile | None,
        report: Report,
    ) -> None:
        self.native_tools = template.native_tools if template else True
        self.scheduler = Scheduler(SchedulerState())
        self._endpoints = endpoints
        self._homes = StickyRouter(endpoints)
        self._serving = serving
        self._model = model
        self._report = report
        self._profile = {model.name: template} if template else {}
        self._pasts: dict[str, Session] = {}
        self._prompts = PromptSizes()
        # The scheduler does not know where an agent will go, so replicas need a queue each.
        self._depth = min(2, len(endpoints))
        self._kv_tokens = (serving.kv_tokens or math.inf) * len(endpoints) * self._depth
        self._reported: dict[object, float] = {}
        self._failed_last = endpoints[0]
        self._failure: PatError | None = None
        self._fit_slots()

    async def reply(self, agent: str, request: ChatRequest, pay: BillingHook = unmetered) -> Reply:
        silences = 2 if any(each.client.has_answered for each in self._endpoints) else 1
        attempt = partial(self._attempt, agent, pay)
        try:
            return await with_retries(attempt, request, silences=silences)
        except ServerError as fault:
            raise self._failed_last.explained(fault) from None

    def leave(self, agent: str) -> None:
        self.scheduler.leave(agent)
        self._homes.forget(agent)
        self._pasts.pop(agent, None)
        self._prompts.forget(agent)

    def sample(self) -> ServingSample:
        replicas = tuple(
            ReplicaSample(
                e.number, (), self._slots(e), e.throttle.busy, e.usage, e.client.pending_tokens
            )
            for e in self._endpoints
        )
        return ServingSample(replicas, self.scheduler.waiting)

    async def _attempt(self, agent: str, pay: BillingHook, request: ChatRequest) -> Reply:
        """Goes on until the request is answered, or fails in a way that pat cannot get round."""
        asked, reply = time.monotonic(), None
        need = self._prompts.estimate(agent, request) + request.max_tokens
        need = min(need, self._serving.kv_tokens or need)
        while not reply:
            async with self.scheduler.lease(agent, need) as lease:
                endpoint = self._homes.of(agent)
                async with endpoint.throttle.place(need):
                    if self._failure:
                        raise self._failure
                    if self._homes.of(agent) is endpoint:  # it may have failed in the meantime
                        reply = await self._try(agent, pay, endpoint, request)
                if reply:
                    usage, lease.size = reply.usage, 0
                    self._prompts.counted(agent, request, usage.prompt_tokens)
                    held = usage.prompt_tokens + usage.generated_tokens
                    self.scheduler.reserve(lease, min(held, need))
        waited = max(0.0, time.monotonic() - asked - reply.seconds)
        return replace(reply, service=ServingStats(endpoint.number, waited))

    async def _try(
        self, agent: str, pay: BillingHook, endpoint: Endpoint, request: ChatRequest
    ) -> Reply | None:
        """None if it is worth trying again at once."""
        model, past = request.model or self._model, self._pasts.setdefault(agent, Session())
        profile = self._profile.setdefault(model.name, first_profile(self._serving.make, model))
        stream: ReplyStream | ResponseStream
        if profile.api == "responses":
            if past.added(request) is None:  # a compaction cannot see hidden reasoning to drop it
                past.outputs.clear()
            body, stream = responses_body(request, profile, agent, past.outputs), ResponseStream()
        else:
            body, stream = chat_body(request, profile), ReplyStream()
        room = endpoint.throttle.room
        try:
            reply = await pay(partial(endpoint.client.send, request, body, stream))
        except ServerError as fault:
            if isinstance(fault, PoolFull) and room > _LEAST_ROOM:
                self._send_less(endpoint, room)
            elif learnt := lesson(profile, body, fault):
                self._learn(model, profile, fault, *learnt)
            elif not self._gets_round(endpoint, fault):
                raise
            return None
        if endpoint.suspect and self._endpoints[1:]:
            self._report(f"{endpoint.url} answers again.")
        endpoint.answered(reply.usage)
        endpoint.throttle.widen(model.context)
        self._fit_slots()
        if self._serving.make == "Ollama" and past.was_cut(request, reply):
            self._tell("cut", "Ollama cut a prompt short, so pat compacts and asks again.")
            raise ContextOverflow
        past.request, past.prompt_tokens = request, reply.usage.prompt_tokens
        if isinstance(stream, ResponseStream) and (output := stream.output(reply)):
            past.outputs[len(request.messages)] = output
        return reply

    def _learn(
        self, model: ModelSpec, old: ApiProfile, fault: ServerError, new: ApiProfile, change: str
    ) -> None:
        if self._profile[model.name] is old:  # or another request has just learnt
            self._profile[model.name] = new
            self._report(f"The server refused a request ({fault}), so pat {change}.")

    def _send_less(self, endpoint: Endpoint, room: float) -> None:
        """Its slots share one pool, which it did not say. Every reply in it has just failed."""
        throttle = endpoint.throttle
        if throttle.room == room:  # or another of those has already lowered it
            throttle.room = int(min(room, throttle.tokens)) * 2 // 3
            self._report(
                f"The KV cache of {endpoint.url} filled, so pat now sends it at most "
                f"{throttle.room:,} tokens at once."
            )

    def _gets_round(self, endpoint: Endpoint, fault: ServerError) -> bool:
        self._failed_last, throttle = endpoint, endpoint.throttle
        spare = any(each is not endpoint and not each.suspect for each in self._endpoints)
        down = (endpoint, "down"), f"{endpoint.url} failed ({fault}); its agents move."
        if endpoint.failed(fault) and spare:
            self._tell(*down)
        elif isinstance(fault, RateLimited):
            if throttle.refused(fault.wait) <= _PATIENCE * self._serving.timeout:
                self._tell((endpoint, "busy"), f"{endpoint.url} is busy ({fault}); pat slows down.")
            else:
                throttle.reopen()
                if not spare:
                    self._give_up(endpoint, fault)
                endpoint.rest()
                self._tell(*down)
        else:
            if fault.status in (401, 402):
                self._give_up(endpoint, fault)
            self._tell((endpoint, type(fault)), f"A request to {endpoint.url} failed: {fault}")
            return False
        self._fit_slots()
        return True

    def _give_up(self, endpoint: Endpoint, fault: ServerError) -> NoReturn:
        """Every other request would meet the same, so none is sent."""
        self._failure = endpoint.explained(fault)
        self.scheduler.fail(self._failure)
        raise self._failure from None

    def _slots(self, endpoint: Endpoint) -> int:
        return 0 if endpoint.rest_left and self._endpoints[1:] else endpoint.throttle.limit

    def _fit_slots(self) -> None:
        slots = sum(map(self._slots, self._endpoints)) * self._depth
        if max(1, slots) != len(self.scheduler.state.slots):
            self.scheduler.state.resize(1, max(1, slots), self._kv_tokens)
            self.scheduler.reconsider()

    def _tell(self, kind: object, incident: str) -> None:
        if (now := time.monotonic()) >= self._reported.get(kind, now):
            self._reported[kind] = now + _REPEAT_SECONDS
            self._report(incident)
