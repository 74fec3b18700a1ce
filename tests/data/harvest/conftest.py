import json
import socketserver
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import pytest

from groundflow.config.screens import ScreensSettings
from groundflow.data.screens.generate import generate_screens


class Harvested:
    def __init__(self, folder):
        self.folder, self.report = folder, json.loads((folder / "harvest.json").read_text())
        self.screens = [
            {
                asked["value"].removeprefix("<image> "): answer["bbox_gt"]
                for asked, answer in zip(record["conversations"][::2], record["conversations"][1::2], strict=True)
            }
            for record in json.loads((folder / "screens.json").read_text())
        ]

    def files(self):
        return {file.relative_to(self.folder): file.read_bytes() for file in self.folder.rglob("*") if file.is_file()}


@pytest.fixture
def harvest(tmp_path):
    """`harvest({name: content}, ...)` harvests a folder of these files. Anything else is taken for `pages`."""
    numbers = count()

    def run(pages=None, out=None, workers=1, **settings):
        if isinstance(pages, dict):
            files, pages = pages, tmp_path / f"site {next(numbers)}"
            for name, content in files.items():
                (pages / name).parent.mkdir(parents=True, exist_ok=True)
                (pages / name).write_bytes(content.encode() if isinstance(content, str) else content)
        (out := tmp_path / (out or f"out {next(numbers)}")).mkdir(exist_ok=True)
        usual = {"count": 1, "seed": 1, "viewports": [(800, 600)], "scales": [1]}
        generate_screens(ScreensSettings(pages=pages, **usual | settings), out, workers)
        return Harvested(out)

    return run


@pytest.fixture
def server():
    """Serves its `pages` on 127.0.0.1, and notes every request, connection and datagram."""

    class Pages(BaseHTTPRequestHandler):
        def setup(self):
            web.contacts.append("connection")
            super().setup()

        def do_GET(self):
            web.requests.append(f"{self.command} {self.path}")
            self.send_response(200 if self.path in web.pages else 404)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(web.pages.get(self.path, "<button>Not found</button>").encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Pages) as web,
        socketserver.UDPServer(("127.0.0.1", 0), lambda *_: web.contacts.append("datagram")) as udp,
    ):
        web.pages, web.requests, web.contacts = {}, [], []
        web.url, web.udp_port = f"http://127.0.0.1:{web.server_port}", udp.server_address[1]
        for each in (web, udp):
            threading.Thread(target=each.serve_forever, args=(0.02,), daemon=True).start()
        yield web
        web.shutdown()
        udp.shutdown()
