"""Servers on loopback that stand for a registry, or for what must stay out of reach."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

# Python, since not every machine has curl. It goes through a proxy when the variables name one.
GET = (
    "python3 -c 'import sys,urllib.request as r; print(r.urlopen(sys.argv[1], timeout=20).read())'"
)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, dict(self.headers)))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"served")

    def log_message(self, *_):
        pass


@pytest.fixture
def listen():
    """A sandbox has its own 127.0.0.1, and asks its proxy for any other address."""
    servers = []

    def start(address="127.0.0.2"):
        servers.append(server := ThreadingHTTPServer((address, 0), Handler))
        server.seen, server.name = [], f"{address}:{server.server_port}"
        server.url = f"http://{server.name}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
