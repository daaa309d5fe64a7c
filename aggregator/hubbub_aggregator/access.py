"""Who may ask what, and how often."""

import base64
import hashlib
import ipaddress
import time
from contextlib import suppress

from hubbub_aggregator.problems import Problem
from hubbub_aggregator.settings import ServiceSettings
from hubbub_sketches.errors import HubbubError

Readable = frozenset[str] | None  # the metrics that a caller may read; None is all

_SHORTEST_TOKEN = 16


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host == "localhost"


def _hashed(token: str | bytes) -> bytes:
    """Tokens are looked up by their hash, so that timing tells nothing of them."""
    return hashlib.sha256(token.encode() if isinstance(token, str) else token).digest()


def _presented(authorization: bytes) -> bytes:
    """A bearer token, or the password of HTTP Basic, for which browsers ask by themselves."""
    scheme, _, token = authorization.partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(ValueError):
            token = base64.b64decode(token).partition(b":")[2]
    return _hashed(token.strip())


class Rate:
    """Allows that many calls in each second."""

    def __init__(self, limit: int, what: str) -> None:
        self._limit, self._what, self._left, self._until = limit, what, 0, 0.0

    def take(self) -> None:
        if (now := time.monotonic()) >= self._until:
            self._left, self._until = self._limit, now + 1
        if not self._left:
            raise Problem(429, f"the limit is {self._limit:,} {self._what} a second")
        self._left -= 1


class Access:
    def __init__(self, settings: ServiceSettings) -> None:
        queries = [given.partition(":") for given in settings.query_tokens]
        tokens = [*(token for token, _, _ in queries), *settings.producer_tokens]
        if any(len(token) < _SHORTEST_TOKEN for token in tokens):
            raise HubbubError(
                f"a token needs at least {_SHORTEST_TOKEN} characters; "
                "`openssl rand -hex 16` makes one"
            )
        self._on_loopback = is_loopback(settings.host)
        self._hosts = {host.lower() for host in settings.allowed_hosts}
        self._known_hosts: set[bytes] = set()
        exposed = not self._on_loopback or bool(self._hosts)
        if settings.public and queries:
            raise HubbubError("--public cannot stand beside --query-token; keep one")
        if exposed and settings.roles & {"api", "publisher"} and not (queries or settings.public):
            raise HubbubError(
                "other machines could read every answer; protect them with --query-token, "
                "or pass --public if that is meant"
            )
        self._readers = {
            _hashed(token): frozenset(names.split("+")) if colon else None
            for token, colon, names in queries
        }
        self._producers = set(map(_hashed, settings.producer_tokens))
        self._bulk_is_open = not exposed and not self._producers
        self.upload_rate = Rate(settings.upload_rate, "anonymous uploads")
        self._query_rates = {
            reader: Rate(settings.query_rate, "queries") for reader in (*self._readers, b"")
        }

    def check_host(self, host: bytes) -> None:
        """Or a web page could reach a service on loopback through a name that it controls."""
        if not self._on_loopback or host in self._known_hosts:
            return
        name = host.decode("latin-1").lower()
        name = name if name.endswith("]") else name.rpartition(":")[0] or name
        if not is_loopback(name) and name not in self._hosts:
            raise Problem(421, f"this service is not {name!r:.80}; allow that with --allow-host")
        if len(self._known_hosts) < 64:
            self._known_hosts.add(host)

    def may_send_in_bulk(self, headers: dict[bytes, bytes]) -> bool:
        if (given := headers.get(b"authorization")) and _presented(given) in self._producers:
            return True
        return self._bulk_is_open and b"origin" not in headers

    def readable(self, authorization: bytes) -> Readable:
        reader = _presented(authorization) if self._readers else b""
        if reader not in self._query_rates:
            raise Problem(401, "this needs a query token, as a bearer token or as the password")
        self._query_rates[reader].take()
        return self._readers.get(reader)
