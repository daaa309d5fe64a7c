"""A closed-loop HTTP load of single-report uploads, and the empty server to compare with."""

import gc
import os
import selectors
import socket
import sys
import time
from urllib.parse import urlsplit

from hubbub_sketches.wire import Slot, Upload


def flood(url, manifest, seconds, connections=512):
    """Requests answered with 202. Each connection sends its next when it has a reply."""
    slot = Slot(manifest.fingerprint, manifest.window_of(time.time()))
    body = Upload(bytes(16), {slot: bytes(4)}).to_bytes()
    head = f"POST /v1/reports HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    before, after = head.encode() + body[:4], body[20:]
    address, selector, answered = urlsplit(url), selectors.DefaultSelector(), 0
    for _ in range(connections):
        connection = socket.create_connection((address.hostname, address.port))
        connection.send(before + os.urandom(16) + after)
        selector.register(connection, selectors.EVENT_READ)
    ends = time.monotonic() + seconds
    while selector.get_map():
        ready, more = selector.select(), time.monotonic() < ends
        for key, _ in ready:
            reply = key.fileobj.recv(4096)
            assert reply.startswith((b"HTTP/1.1 202", b"{")), reply
            if reply.endswith(b"}"):
                answered += 1
                if more:
                    key.fileobj.send(before + os.urandom(16) + after)
                else:
                    selector.unregister(key.fileobj).fileobj.close()
    return answered


async def empty_handler(scope, receive, send):
    headers = [(b"content-length", b"2")]
    await send({"type": "http.response.start", "status": 202, "headers": headers})
    await send({"type": "http.response.body", "body": b"{}"})


if __name__ == "__main__":
    from hubbub_aggregator.server import listen, serving_app

    with serving_app(empty_handler, listen("127.0.0.1", 0)) as address:
        gc.freeze()  # as `hubbub serve` does
        gc.set_threshold(50_000)
        print(address, flush=True)
        sys.stdin.read()
