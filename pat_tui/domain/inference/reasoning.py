"""How much of a reply a model may spend on reasoning."""

# The server ends reasoning that has reached its budget with this, as the model's own words.
BUDGET_MESSAGE = "So my time to think is up, and I will act on what I have."

_ACTION_TOKENS = 256  # the budget message and a short tool call


def default_budget(reply_tokens: int) -> int:
    """The tokens that a reply may spend on reasoning, if neither the preset nor the user says."""
    return max(0, min(reply_tokens * 3 // 4, reply_tokens - _ACTION_TOKENS))


def shrink_budget(budget: int, reply_tokens: int, shorter: int) -> int:
    """What a budget for replies of `reply_tokens` becomes in a reply of at most `shorter`.

    It may have the same share as before, or half if that is more, as long as there is room to act.
    """
    share = max(budget * shorter // reply_tokens, shorter // 2)
    kept_for_action = min(reply_tokens - budget, _ACTION_TOKENS)
    return max(0, min(budget, share, shorter - kept_for_action))
