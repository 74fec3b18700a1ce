"""A chat-completions server on 127.0.0.1 whose faults a test chooses. It points at a screenshot's white pixels."""

import json
import socket
import threading
from base64 import b64decode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO

import numpy as np
from PIL import Image


def reply(text, finish_reason="stop"):
    return 200, {"choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}]}


def screenshot_of(request):
    [url] = [part["image_url"]["url"] for part in request["messages"][-1]["content"] if "image_url" in part]
    return Image.open(BytesIO(b64decode(url.partition(",")[2])))


def point_at_white(request):
    white = (np.asarray(screenshot_of(request)) == 255).all(axis=2)
    y, x = (np.argwhere(white).mean(axis=0) + 0.5) / white.shape * 1000
    return reply(f'{{"point_2d": [{x:.0f}, {y:.0f}]}}')


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send(200, {"data": [{"id": "pointer"}]})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request | {"authorization": self.headers["authorization"]})
        if response := self.server.answer(self.server.requests[-1]):
            self.send(*response)

    def send(self, status, body, headers=()):
        content = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {
            "content-type": "application/json",
            "content-length": len(content),
            **dict(headers),
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def endpoint_server():
    """Its `answer(request)` gives a status, a body and any headers, or None to hang up."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answer, server.requests = point_at_white, []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
