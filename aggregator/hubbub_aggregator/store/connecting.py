"""A Redis client from a URL: one server, a cluster, or a master that sentinels name."""

from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.connection import parse_url
from redis.retry import Retry

from hubbub_sketches.errors import HubbubError

_FORMS = (
    "redis://host:6379/0, redis+cluster://host:port,host:port or "
    "redis+sentinel://host:port,host:port/name; rediss in place of redis means TLS"
)


def connect(url: str) -> Any:
    # No hidden retries: a broken connection may mean a rollback, which callers must see.
    usual = {"retry": Retry(NoBackoff(), 0), "socket_timeout": 5, "socket_connect_timeout": 3}
    try:
        parts = urlsplit(url)
        scheme, _, topology = parts.scheme.partition("+")
        if not topology:
            return redis.Redis.from_url(url, **usual)
        login, at, hosts = parts.netloc.rpartition("@")
        nodes = [(h, int(p)) for h, _, p in (node.rpartition(":") for node in hosts.split(","))]
        options = usual | parse_url(f"{scheme}://{login}{at}host?{parts.query}")  # type: ignore[no-untyped-call]
        options["ssl"] = options.pop("connection_class", None) is not None
        del options["host"]
        if topology == "cluster":
            seeds = [ClusterNode(*node) for node in nodes]  # type: ignore[no-untyped-call]
            return redis.RedisCluster(startup_nodes=seeds, **options)
        if topology == "sentinel" and (name := parts.path.strip("/")):
            watchers: Any = redis.Sentinel
            return watchers(nodes, sentinel_kwargs=options, **options).master_for(name)
    except (ValueError, TypeError):
        pass  # the cause would quote the URL, and so its password
    raise HubbubError(f"the Redis URL must look like {_FORMS}")
