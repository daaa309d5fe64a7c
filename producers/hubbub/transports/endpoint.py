"""JSON over HTTP, with failures sorted into those worth retrying and the rest."""

import gzip
import json
import ssl
import time
import zlib
from collections.abc import Mapping, Sequence
from email.utils import parsedate_to_datetime
from functools import cache, partial
from http.client import HTTPException
from itertools import islice
from typing import Any
from urllib.parse import urlencode, urlsplit
from urllib.request import (
    BaseHandler,
    HTTPHandler,
    HTTPSHandler,
    OpenerDirector,
    ProxyHandler,
    Request,
    UnknownHandler,
)

from hubbub.errors import RefusedError, UnavailableError
from hubbub.urls import checked_url
from hubbub_sketches.errors import InputError

_A_READ = 1 << 16


def _moment(text: str) -> float | None:
    try:
        return parsedate_to_datetime(text).timestamp()
    except ValueError, OverflowError:
        return None


@cache
def _verifying(*_certificates: str | None) -> ssl.SSLContext:
    """One context for all requests, since making one reads every root certificate."""
    return ssl.create_default_context()


def _opener(url: str, transport: BaseHandler | None) -> OpenerDirector:
    """It follows no redirect: urllib would turn a POST into a GET, and pass the token on."""
    opener, handlers = OpenerDirector(), [ProxyHandler(), HTTPHandler(), UnknownHandler()]
    if urlsplit(url).scheme == "https":
        paths = ssl.get_default_verify_paths()
        handlers.append(HTTPSHandler(context=_verifying(paths.cafile, paths.capath)))
    for handler in [transport, *handlers] if transport else handlers:  # the first has precedence
        opener.add_handler(handler)
    return opener


class Endpoint:
    """Verifies TLS, and honours the proxy variables of the environment."""

    def __init__(
        self,
        url: str,
        timeout: float = 30,
        token: str | None = None,
        most_bytes: int = 512 << 20,
        transport: BaseHandler | None = None,
    ) -> None:
        self.url, self._timeout, self._most_bytes = checked_url(url), timeout, most_bytes
        self.server_time: float | None = None  # of the last reply
        if token and not (token.isascii() and token.isprintable()):
            raise InputError("a token is made of printable ASCII characters")
        self._authorization = {"Authorization": f"Bearer {token}"} if token else {}
        self._opener = _opener(self.url, transport)

    def request(
        self,
        path: str,
        query: Sequence[tuple[str, str]] = (),
        body: bytes | None = None,
        expected: Sequence[int] = (200,),
    ) -> Any:
        """The reply's JSON."""
        headers = {"Accept-Encoding": "gzip", "User-Agent": "hubbub", **self._authorization}
        if body is not None:
            headers["Content-Type"] = "application/octet-stream"
        url = self.url + path + (f"?{urlencode(query)}" if query else "")
        try:
            with self._opener.open(Request(url, body, headers), timeout=self._timeout) as reply:
                zipped = reply.headers.get("Content-Encoding") == "gzip"
                source = gzip.GzipFile(fileobj=reply) if zipped else reply
                reads = iter(partial(source.read, _A_READ), b"")
                text = b"".join(islice(reads, self._most_bytes // _A_READ))
        except (OSError, EOFError, HTTPException, zlib.error) as error:
            cause = getattr(error, "reason", error)
            raise UnavailableError(f"cannot reach {self.url}: {cause}") from error
        self.server_time = _moment(reply.headers.get("Date", ""))
        return self._content(reply.status, reply.headers, text, expected)

    def _content(
        self, status: int, headers: Mapping[str, str], text: bytes, expected: Sequence[int]
    ) -> Any:
        try:
            content = json.loads(text)
        except ValueError, RecursionError:
            content = None
        if status in expected and isinstance(content, dict):
            return content
        detail = content.get("detail") if isinstance(content, dict) else None
        if not detail:
            moved = f", moved to {headers['Location']}" if "Location" in headers else ""
            detail = f"{self.url} does not answer as a Hubbub service does (HTTP {status}{moved})"
        if 300 <= status < 500 and status not in (408, 429):
            raise RefusedError(detail, status)
        wait = headers.get("Retry-After", "")
        until = (_moment(wait) or 0) - (self.server_time or time.time())
        raise UnavailableError(detail, float(wait) if wait.isdecimal() else max(until, 0))
