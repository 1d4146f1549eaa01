"""What Claude Code's transcript says of a conversation: the only word on a cut-off call."""

from collections.abc import Mapping
from typing import Any

from cub.agents.base import Tally
from cub.base.files import read_log
from cub.base.paths import claude_home

# Dollars for a million tokens, at the dearest price that a Claude model has had: in fast mode.
CEILING_PRICES = {
    "input_tokens": 30,
    "output_tokens": 150,
    "cache_creation_input_tokens": 60,
    "cache_read_input_tokens": 3,
}
TOKEN_KINDS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


def tokens_in(totals: dict[str, Any]) -> int:
    usage = (totals.get("modelUsage") or {}).values()
    return sum(model.get(kind, 0) for model in usage for kind in TOKEN_KINDS)


def tally(session: str | None, settings: Mapping[str, Any]) -> Tally:
    paths = claude_home().glob(f"projects/*/{session}.jsonl") if session else ()
    lines = [line for path in paths for line in read_log(path)]
    exits = [line for line in lines if line.get("type") == "cost-state"]
    messages = (line.get("message") or {} for line in lines if line.get("type") == "assistant")
    # Each block of a message is a line that repeats its usage.
    usage = {m.get("id"): m.get("usage") or {} for m in messages if m.get("model") != "<synthetic>"}
    ceiling = sum(
        (each.get(kind) or 0) * price
        for each in usage.values()
        for kind, price in CEILING_PRICES.items()
    )
    last = exits[-1] if exits else {}
    cost = last.get("totalCostUSD") or 0.0
    return Tally(len(usage), cost, tokens_in(last), len(exits), ceiling / 1e6)
