from email.utils import formatdate

import pytest

from pat_tui.domain.inference.chat import ContextOverflow
from pat_tui.serving.api.errors import QuotaExceeded, RateLimited, reported, retry_after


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
