"""Stands between a sender and a real service, records uploads, and spoils some of them."""

import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self._relay(None, 503 if self.server.down else "pass")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(self.path)
        self.server.uploads.append(body)
        self._relay(body, 503 if self.server.down else next(self.server.fates, "pass"))

    def _relay(self, body, fate):
        status, content = fate, b""
        if self.path in self.server.replies and not self.server.down:
            reply = self.server.replies[self.path]
            status, content = reply() if callable(reply) else reply
        elif not isinstance(fate, int):
            connection = HTTPConnection(self.server.target)
            connection.request(self.command, self.path[self.path.index("/v1/") :], body)
            reply = connection.getresponse()
            status, content = reply.status, reply.read()
            connection.close()
        if fate != "lose reply":
            self.send_response(status)
            for header in self.server.headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


class Relay(ThreadingHTTPServer):
    """Each upload meets the next of `fates`: "pass", "lose reply" or a status."""

    request_queue_size = 128

    def __init__(self, target, fates=(), tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target, self.fates = target.removeprefix("http://"), iter(fates)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.requests, self.uploads, self.headers, self.down = [], [], {}, False
        self.replies = {}  # by path: a status and a body in place of the service's, or a function
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
