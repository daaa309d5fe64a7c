"""A Redis client from a URL: one server, a cluster, or a master that sentinels name."""

from typing import Any
from urllib.parse import parse_qsl, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.connection import parse_url
from redis.retry import Retry

from hubbub_sketches.errors import HubbubError

_FORMS = (
    "redis://host:6379/0, redis+cluster://host:port,host:port or "
    "redis+sentinel://host:port,host:port/name, with only redis-py's options after a ? and a "
    "password percent-encoded; rediss in place of redis means TLS"
)
_OF_SENTINELS = "sentinel_"


def _options(url: str) -> dict[str, Any]:
    # No hidden retries: a broken connection may mean a rollback, which callers must see.
    usual = {"retry": Retry(NoBackoff(), 0), "socket_timeout": 5, "socket_connect_timeout": 3}
    parsed = usual | parse_url(url)  # type: ignore[no-untyped-call]
    options = {name: v for name, v in parsed.items() if not name.startswith(_OF_SENTINELS)}
    kind = options.pop("connection_class", redis.Connection)
    kind(**options)  # refuses an unknown option, and opens nothing
    return options | {"ssl": kind is redis.SSLConnection}


def connect(url: str) -> Any:
    try:
        parts = urlsplit(url)
        scheme, _, topology = parts.scheme.partition("+")
        # A bare / or # in a password would make part of it the address.
        if (
            scheme not in ("redis", "rediss")
            or not parts.hostname
            or "@" in parts.path
            or "#" in url
        ):
            raise ValueError
        if not topology:
            return redis.Redis(**_options(url))
        login, at, hosts = parts.netloc.rpartition("@")
        nodes = [
            (host.strip("[]"), int(port))
            for host, _, port in (node.rpartition(":") for node in hosts.split(","))
        ]
        options = _options(f"{scheme}://{login}{at}host?{parts.query}")
        del options["host"]
        if topology == "cluster":
            seeds = [ClusterNode(*node) for node in nodes]  # type: ignore[no-untyped-call]
            return redis.RedisCluster(startup_nodes=seeds, **options)
        if topology == "sentinel" and (name := parts.path.strip("/")):
            theirs = {
                key.removeprefix(_OF_SENTINELS): value or None
                for key, value in parse_qsl(parts.query, keep_blank_values=True)
                if key.startswith(_OF_SENTINELS)
            }
            watchers: Any = redis.Sentinel
            return watchers(
                nodes, sentinel_kwargs=options | theirs | {"db": 0}, **options
            ).master_for(name)
    except ValueError, TypeError:
        pass  # the cause would quote the URL, and so its password
    raise HubbubError(f"the Redis URL must look like {_FORMS}")
