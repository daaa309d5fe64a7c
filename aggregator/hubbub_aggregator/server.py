"""Runs a service behind uvicorn."""

import socket
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from hubbub_aggregator.access import Access
from hubbub_aggregator.api import make_app
from hubbub_aggregator.service import Service
from hubbub_aggregator.settings import ServiceSettings
from hubbub_sketches.definition import Definition
from hubbub_sketches.errors import HubbubError

_BACKLOG = 4096
_LONGEST_HEAD = 1 << 17


class _BoundedHeads(HttpToolsProtocol):
    """uvicorn would keep a request's headers however long they grew."""

    _head: int | None = 0  # bytes read since the last request ended; None within a body

    def data_received(self, data: bytes | memoryview) -> None:
        if self._head is not None:
            self._head += len(data)
        super().data_received(data)
        if self._head and self._head > _LONGEST_HEAD and not self.transport.is_closing():
            self.send_400_response(f"headers may have at most {_LONGEST_HEAD:,} bytes")

    def on_headers_complete(self) -> None:
        self._head = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head = 0
        super().on_message_complete()


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise HubbubError(f"cannot listen on {host} port {port}: {cause}") from error


@contextmanager
def serving_app(app: ASGIApp, listener: socket.socket) -> Iterator[str]:
    """Yields the URL. On leaving, requests under way are answered first."""
    config = uvicorn.Config(
        app,
        http=_BoundedHeads,
        lifespan="off",
        ws="none",
        backlog=_BACKLOG,
        log_config=None,
        access_log=False,  # it would record addresses
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=15,
    )
    host, port, *_ = listener.getsockname()
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
    thread.start()
    while not server.started:
        if not thread.is_alive():
            raise HubbubError("the HTTP server did not start")
        time.sleep(0.005)
    try:
        yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    finally:
        server.should_exit = True
        thread.join()


@contextmanager
def serving(definitions: Mapping[str, Definition], settings: ServiceSettings) -> Iterator[str]:
    Access(settings)  # refuses an unprotected start before anything listens
    # The port comes first, so that a second start by mistake changes no metric.
    with (
        listen(settings.host, settings.port) as listener,
        closing(Service(definitions, settings)) as service,
        serving_app(make_app(service), listener) as url,
    ):
        yield url
