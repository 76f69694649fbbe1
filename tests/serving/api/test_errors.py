from email.utils import formatdate

import pytest

from pat_tui.domain.inference.chat import ContextOverflow
from pat_tui.serving.api.errors import (
    ParserFailed,
    QuotaExceeded,
    RateLimited,
    ServerError,
    TemplateFailed,
    reported,
    retry_after,
)


@pytest.mark.parametrize(
    "error",
    [
        {"message": "This model's maximum context length is 4096 tokens. However, your prompt"},
        {"message": "The decoder prompt (length 9) is longer than the maximum model length of 8."},
        {"message": "The input (9 tokens) is longer than the maximum allowed length (8 tokens"},
        {"message": "Input length (9 tokens) exceeds the maximum allowed length (8 tokens)."},
        {"message": "Requested token count exceeds the model's maximum context length."},
        {"message": "the prompt is longer than the context length currently available"},
        {"message": "Your input is too long.", "code": "context_length_exceeded"},
        {"message": "Request too large for gpt on tokens per min (TPM): Limit 8", "code": 429},
    ],
)
def test_every_providers_overflow_is_recognised(error):
    assert isinstance(reported(error), ContextOverflow)


def test_an_empty_account_is_no_rate_limit():
    assert isinstance(reported({"code": "rate_limit_exceeded"}, 429), RateLimited)
    assert isinstance(reported({"type": "insufficient_quota"}, 429), QuotaExceeded)
    assert isinstance(reported({"message": "Insufficient Balance"}, 402), QuotaExceeded)
    assert not isinstance(
        reported({"message": "Cannot parse: insufficient_quota"}, 500), QuotaExceeded
    )


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "7"}, 7),
        ({"Retry-After": "7", "retry-after-ms": "6500"}, 6.5),
        ({"Retry-After": formatdate(1030, usegmt=True)}, 30),
        ({"Retry-After": "-1"}, 0),
        ({"Retry-After": "nan"}, None),
        ({}, None),
    ],
)
def test_retry_after_is_read_in_each_form(headers, seconds):
    assert retry_after(headers, now=1000) == seconds


@pytest.mark.parametrize("status", [None, 400, 500])
@pytest.mark.parametrize(
    "message",
    [
        "error parsing tool call: raw='echo prompt is too long', err=unexpected end of JSON input",
        "Failed to parse input at pos 9: This model's maximum context length is 4096 tokens",
        "Cannot parse: prompt is too long",
        'Crashed on "prompt is too long: 9 tokens > 8"',
        "Unknown tool 'context_length_exceeded'",
        "Bad reply <tool_call>prompt is too long",
        "[{'msg': 'bad', 'input': 'prompt is too long'}]",
        "Bad `Request too large for m on tokens per min`",
    ],
)
def test_a_quotation_is_no_overflow(message, status):
    assert isinstance(reported({"message": message}, status), ServerError)


def test_a_servers_fault_that_mentions_an_overflow_is_none():
    assert isinstance(reported("Worker died handling: prompt is too long", 500), ServerError)
    assert isinstance(reported({"message": "Oops", "got": "prompt is too long"}, 400), ServerError)


@pytest.mark.parametrize(
    "error",
    [
        "the input length exceeds the context length",
        "prompt is too long",
        "ValueError: This model's maximum context length is 4096 tokens.",
        "'max_tokens' is too large: 9. This model's maximum context length is 8 tokens",
        'Upstream - {"error":{"type":"bad","message":"prompt is too long: 9 tokens > 8"}}',
        {"message": "Provider returned error", "metadata": {"raw": "prompt is too long"}},
        {"message": "Internal Server Error", "body": "the request exceeds the available context"},
        {"message": "No room", "type": "exceed_context_size_error"},
    ],
)
def test_an_overflow_is_recognised_under_status_500(error):
    assert isinstance(reported(error, 500), ContextOverflow)


@pytest.mark.parametrize(
    ("message", "status", "kind"),
    [
        (
            "XML syntax error on line 8: element <function> closed by </parameter>",
            500,
            ParserFailed,
        ),
        ("EOF", 500, ParserFailed),
        ("The model produced output that does not match the expected format", None, ParserFailed),
        ("Failed to parse tool call", 400, ParserFailed),
        ("the model's runner stopped: unexpected EOF", 500, ServerError),
        ("Cannot parse the upstream's answer", 502, ServerError),
        ("Failed to parse request: unknown field top_k", 400, ServerError),
        ("tool use requires --tool-call-parser to be set", 400, ServerError),
        (
            "\n---\nWhile executing X in source:\n'a b'\nError: Jinja Exception: No",
            500,
            TemplateFailed,
        ),
    ],
)
def test_a_parsers_or_a_templates_failure_is_told_from_the_servers(message, status, kind):
    assert type(reported(message, status)) is kind
