"""The system under test, served over HTTP. A real one would let a model choose the tools."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PRICES = {"A-17": 40.0, "B-52": 12.5}


def call(tool: str, **arguments: str) -> object:
    return {"tool": tool, "arguments": arguments, "status": "success"}


def handle(request: str) -> tuple[str, list[object]]:
    """The agent's reply to a request, and the calls that it made."""
    order = next((order for order in PRICES if order in request), None)
    if order is None:
        return "Which order is this about?", []
    find = call("find_order", order=order)
    if "refund" not in request.lower():
        return f"Order {order} is on its way.", [find]
    refund = call("refund", order=order, to="original_card")
    return f"I have refunded {PRICES[order]:.2f} euros for order {order}.", [find, refund]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply, calls = handle(body["request"])
        answer = json.dumps({"reply": reply, "tool_calls": calls}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_: object) -> None:
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8765), Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
