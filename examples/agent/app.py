"""The system under test. A real one would let a model choose the tools."""

PRICES = {"A-17": 40.0, "B-52": 12.5}


def handle(request: str) -> tuple[str, list[dict[str, object]]]:
    """The agent's reply to a request for a refund, and the calls that it made."""
    order = next(order for order in PRICES if order in request)
    calls: list[dict[str, object]] = [
        {"tool": "find_order", "arguments": {"order": order}},
        {"tool": "refund", "arguments": {"order": order, "to": "original_card"}},
    ]
    return f"I have refunded {PRICES[order]:.2f} euros for order {order}.", calls
