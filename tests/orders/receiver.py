"""A webhook receiver on loopback."""

import base64
import hashlib
import hmac
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Delivery(NamedTuple):
    headers: dict
    body: bytes
    status: int

    @property
    def id(self):
        return self.headers["webhook-id"]

    @property
    def event(self):
        payload = json.loads(self.body)
        return payload["data"]["id"], payload["type"]

    def is_signed_with(self, secret):
        signed = b".".join([self.id.encode(), self.headers["webhook-timestamp"].encode(), self.body])
        digest = hmac.new(base64.b64decode(secret.removeprefix("whsec_")), signed, hashlib.sha256).digest()
        return f"v1,{base64.b64encode(digest).decode()}" in self.headers["webhook-signature"].split(" ")


class Receiver(ThreadingHTTPServer):
    """Replies with the status that `respond()` gives, and keeps every whole request."""

    request_queue_size = 128

    def __init__(self, respond=lambda: 204):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/orders"
        self.respond = respond
        self.deliveries = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Senders are killed on purpose."""

    @property
    def taken(self):
        return [delivery for delivery in self.deliveries if delivery.status < 300]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        length = int(self.headers["content-length"])
        body = self.rfile.read(length)
        if len(body) < length:
            return
        status = self.server.respond()
        self.server.deliveries.append(Delivery({k.lower(): v for k, v in self.headers.items()}, body, status))
        self.send_response(status)
        self.send_header("content-length", "0")
        self.send_header("location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass
