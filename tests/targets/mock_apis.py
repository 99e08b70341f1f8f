"""A loopback server, and each provider's API as that server speaks it."""

import json
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import digline_anthropic
import digline_bedrock
import digline_openai
from digline.targets import Provider

KEY = "dummy-key-0123456789"
VERDICT = '{"score": 0.25, "reason": "no opening hours"}'


@dataclass
class Answer:
    """A reply. Status 0 hangs up; `pace` is the seconds between two bytes of the body."""

    body: object = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0
    pace: float = 0


class Request(NamedTuple):
    method: str
    path: str
    headers: object
    text: str
    time: float

    @property
    def json(self):
        return json.loads(self.text)


def busy(status=429, retry_after="0.001"):
    return Answer({"error": {"message": "busy"}}, status, {"Retry-After": retry_after})


def refusal_of(request):
    """What the provider itself would say against a request, before any model saw it."""
    if request.path.endswith("/v1/messages"):
        older = request.headers["anthropic-version"] == "2023-06-01"
        known = {"model", "max_tokens", "messages", "system", "tools", "stream"}
        known |= {"temperature"} if older else set()
        for name in request.json.keys() - known:
            return f"{name}: Extra inputs are not permitted"
    if request.path.endswith("/chat/completions"):
        if len(request.json.keys() & {"max_tokens", "max_completion_tokens"}) > 1:
            return "Set only one of the two token limits"
        json_mode = request.json.get("response_format") == {"type": "json_object"}
        if json_mode and "json" not in str(request.json["messages"]).lower():
            return "'messages' must contain the word 'json'"
    return None


class Server(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, tls=None, handler=None):
        super().__init__(("127.0.0.1", 0), handler or Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        self.posts, self.heads, self.script = [], [], [Answer({})]
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def answers(self, *script):
        """Bodies, `Answer`s or functions of the request, in order. The last one repeats."""
        self.script = list(script)

    def answer_to(self, request):
        with self.lock:
            self.posts.append(request)
            if refusal := refusal_of(request):
                return Answer({"error": {"message": refusal}, "message": refusal}, 400)
            answer = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        answer = answer(request) if callable(answer) else answer
        return answer if isinstance(answer, Answer) else Answer(answer)

    def handle_error(self, request, client_address):
        """Clients that time out hang up."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_HEAD(self):
        self.server.heads.append(self.received())
        self.send(Answer(b"", 405))

    def do_POST(self):
        self.send(self.server.answer_to(self.received()))

    do_GET = do_PATCH = do_POST

    def received(self):
        text = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        return Request(self.command, self.path, self.headers, text, time.monotonic())

    def send(self, answer):
        time.sleep(answer.delay)
        if not answer.status:
            self.close_connection = True
            return
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        self.send_response(answer.status)
        usual = {"Content-Type": "application/json", "Content-Length": len(body)}
        for name, value in (usual | answer.headers).items():
            self.send_header(name, value)
        self.end_headers()
        for piece in [bytes([byte]) for byte in body] if answer.pace else [body]:
            time.sleep(answer.pace)
            self.wfile.write(piece)

    def log_message(self, *_):
        pass


def closed_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def openai_reply(text, finish="stop", model="m-1", **fields):
    return {
        "model": model,
        "choices": [{"finish_reason": finish, "message": {"role": "assistant", "content": text}}],
        "usage": {"prompt_tokens": 10, "completion_tokens": 5},
    } | fields


def anthropic_reply(text, finish="end_turn", model="m-1", **fields):
    return {
        "model": model,
        "stop_reason": finish,
        "content": [{"type": "text", "text": text}],
        "usage": {"input_tokens": 10, "output_tokens": 5},
    } | fields


def bedrock_reply(text, finish="end_turn", **fields):
    return {
        "stopReason": finish,
        "output": {"message": {"role": "assistant", "content": [{"text": text}]}},
        "usage": {"inputTokens": 10, "outputTokens": 5, "totalTokens": 15},
    } | fields


class Api(NamedTuple):
    provider: Provider
    reply: Callable
    cut_short: str
    package: str
    key_variable: str
    filtered: str
    failed: str


APIS = [
    Api(
        digline_openai.PROVIDER,
        openai_reply,
        "length",
        "openai",
        "OPENAI_API_KEY",
        "content_filter",
        "error",
    ),
    Api(
        digline_anthropic.PROVIDER,
        anthropic_reply,
        "max_tokens",
        "anthropic",
        "ANTHROPIC_API_KEY",
        "refusal",
        "schema_enforcement_failed",
    ),
    Api(
        digline_bedrock.PROVIDER,
        bedrock_reply,
        "max_tokens",
        "boto3",
        "AWS_ACCESS_KEY_ID",
        "content_filtered",
        "malformed_model_output",
    ),
]
