"""JSON over HTTP, with failures sorted into those worth retrying and the rest."""

import gzip
import json
import ssl
from collections.abc import Mapping, Sequence
from functools import partial
from http.client import HTTPException
from itertools import islice
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import HTTPRedirectHandler, HTTPSHandler, Request, build_opener

from hubbub.errors import RefusedError, UnavailableError
from hubbub_sketches.errors import InputError

_MOST_READS = 8192  # of 64 KB


class _NoRedirects(HTTPRedirectHandler):
    """urllib would turn a redirected POST into a GET, and pass the token to any host."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class Endpoint:
    """Verifies TLS, and honours the proxy variables of the environment."""

    def __init__(self, url: str, timeout: float = 30, token: str | None = None) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
            raise InputError("the service's URL must look like http://127.0.0.1:8000")
        if token and not (token.isascii() and token.isprintable()):
            raise InputError("a token is made of printable ASCII characters")
        self._authorization = {"Authorization": f"Bearer {token}"} if token else {}
        self.url, self._timeout = url.rstrip("/"), timeout
        # One context for all requests: making one reads every root certificate.
        secure = [HTTPSHandler(context=ssl.create_default_context())] * (parts.scheme == "https")
        self._opener = build_opener(_NoRedirects, *secure)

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
            try:
                reply = self._opener.open(Request(url, body, headers), timeout=self._timeout)
            except HTTPError as error:
                reply = error
            with reply:
                zipped = reply.headers.get("Content-Encoding") == "gzip"
                source = gzip.GzipFile(fileobj=reply) if zipped else reply
                text = b"".join(islice(iter(partial(source.read, 1 << 16), b""), _MOST_READS))
        except (OSError, EOFError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise UnavailableError(f"cannot reach {self.url}: {cause}") from error
        return self._content(reply.status, reply.headers, text, expected)

    def _content(
        self, status: int, headers: Mapping[str, str], text: bytes, expected: Sequence[int]
    ) -> Any:
        try:
            content = json.loads(text)
        except ValueError:
            content = None
        if status in expected and isinstance(content, dict):
            return content
        detail = content.get("detail") if isinstance(content, dict) else None
        if not detail:
            moved = f", moved to {headers['Location']}" if "Location" in headers else ""
            detail = f"{self.url} does not answer as a Hubbub service does (HTTP {status}{moved})"
        if 300 <= status < 500 and status not in (408, 429):
            raise RefusedError(detail)
        wait = headers.get("Retry-After", "")
        raise UnavailableError(detail, float(wait) if wait.isdecimal() else 0)
