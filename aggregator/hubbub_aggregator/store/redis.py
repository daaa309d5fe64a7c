"""Keys are listed in docs/storage.md. A transaction's keys share one {hash tag}.

Redis skips a transaction that a crash cut short in its append-only file, but can leave its
beginning there and run that at a later start. So each commit begins and ends by counting itself.
A partition whose two counts differ is torn: it reads as lost, and is rebuilt from the log.
"""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import batched, chain, groupby, product
from typing import Any

import redis

from hubbub.errors import UnavailableError
from hubbub_aggregator.store import Change, FencedError, Head, Place
from hubbub_aggregator.store.connecting import connect
from hubbub_sketches.errors import HubbubError
from hubbub_sketches.wire import Slot

logger = logging.getLogger(__name__)

# A sentinel's error describes its whole client, and a pipeline's quotes counters.
_DETAILS = re.compile(r"<redis.*?>(\)>)+ - |Command # .* of pipeline caused error: ", re.DOTALL)


class RedisStore:
    def __init__(self, url: str, namespace: str = "hubbub") -> None:
        self._namespace = namespace
        with self._reaching():
            self._redis = connect(url)
        self.size()

    def _memory(self) -> list[dict[str, Any]]:
        """What each primary says of its memory."""
        with self._reaching():
            if not isinstance(self._redis, redis.RedisCluster):
                return [self._redis.info("memory")]
            cluster: Any = self._redis
            return [cluster.info("memory", target_nodes=node) for node in cluster.get_primaries()]

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (redis.RedisError, redis.exceptions.RedisClusterException) as error:
            cause = _DETAILS.sub("", str(error))[-200:]
            raise UnavailableError(f"Redis is unavailable: {cause}") from error

    def _key(self, tag: object, *path: object) -> str:
        return ":".join((self._namespace, f"{{{tag}}}", *map(str, path)))

    def _all(self, commands: Iterable[tuple[Any, ...]]) -> list[Any]:
        """Run commands in order, in one round trip."""
        with self._reaching(), self._redis.pipeline(transaction=False) as pipeline:
            for name, *arguments in commands:
                getattr(pipeline, name)(*arguments)
            return list(pipeline.execute())

    def adopt(self, log: str) -> str:
        key = self._key("log")
        # Read first: a Redis that is out of memory refuses any write, but can still answer queries.
        return self.recall("log") or str(self._all([("setnx", key, log), ("get", key)])[1].decode())

    def _count_commits(self, partition: int) -> tuple[Any, ...]:
        return "hmget", self._key(partition, "commits"), ["begun", "ended"]

    def heads(self, partitions: Sequence[int]) -> list[Head]:
        asked = ((("get", self._key(p, "head")), self._count_commits(p)) for p in partitions)
        return [
            Head.from_json(head if begun == ended else None)
            for head, (begun, ended) in batched(self._all(chain(*asked)), 2, strict=True)
        ]

    def commit(
        self, partition: int, expected: Head, head: Head, changes: Mapping[Slot, Change | None]
    ) -> None:
        head_key, commits = self._key(partition, "head"), self._key(partition, "commits")
        with self._reaching(), self._redis.pipeline(transaction=True) as pipeline:
            pipeline.watch(head_key)
            begun, ended = pipeline.hmget(commits, ["begun", "ended"])
            torn = begun != ended
            if Head.from_json(None if torn else pipeline.get(head_key)) != expected:
                raise FencedError
            pipeline.multi()
            if torn:
                logger.warning("partition %d: Redis tore a commit; rebuilding it", partition)
                pipeline.unlink(commits, *self._redis.scan_iter(self._key(partition, "*"), 1000))
            pipeline.hincrby(commits, "begun")
            for slot, change in changes.items():
                index = self._key(partition, "open", slot.fingerprint)
                counts, ids = (self._key(partition, kind, *slot) for kind in ("counts", "ids"))
                if change is None:
                    pipeline.hdel(index, slot.window).unlink(counts, ids)
                    continue
                if change.replaces:
                    pipeline.ltrim(counts, 0, -1 - change.replaces)
                pipeline.rpush(counts, change.counts).rpush(ids, change.ids)
                pipeline.hset(index, slot.window, head.offset)
            pipeline.set(head_key, head.to_json())
            pipeline.hset(commits, "ended", 1 if torn else int(begun or 0) + 1)
            try:
                pipeline.execute()
            except redis.WatchError:
                raise FencedError from None

    def open_slots(
        self, partitions: Sequence[int], fingerprints: Sequence[str]
    ) -> dict[Place, int]:
        pairs = list(product(partitions, fingerprints))
        indexes = (("hgetall", self._key(p, "open", name)) for p, name in pairs)
        replies = self._all([*indexes, *map(self._count_commits, partitions)])
        found, counted = replies[: len(pairs)], zip(partitions, replies[len(pairs) :], strict=True)
        torn = {partition for partition, (begun, ended) in counted if begun != ended}
        return {
            (partition, Slot(fingerprint, int(window))): int(offset)
            for (partition, fingerprint), windows in zip(pairs, found, strict=True)
            if partition not in torn
            for window, offset in windows.items()
        }

    def pieces(self, places: Sequence[Place], newest: int = 0) -> list[list[bytes]]:
        return self._all(("lrange", self._key(p, "counts", *s), -newest, -1) for p, s in places)

    def ids(self, place: Place) -> bytes:
        return b"".join(self._all([("lrange", self._key(place[0], "ids", *place[1]), 0, -1)])[0])

    def seal(self, totals: Mapping[Slot, bytes]) -> None:
        for fingerprint, slots in groupby(sorted(totals), lambda slot: slot.fingerprint):
            windows = {slot.window: totals[slot] for slot in slots}
            with self._reaching(), self._redis.pipeline(transaction=True) as pipeline:
                for window, counts in windows.items():
                    pipeline.hsetnx(self._key(fingerprint, "sealed"), window, counts)
                pipeline.zadd(self._key(fingerprint, "windows"), {w: w for w in windows})
                pipeline.execute()

    def sealed_windows(self, fingerprint: str, start: float, stop: float) -> list[int]:
        (found,) = self._all(
            [("zrangebyscore", self._key(fingerprint, "windows"), start, f"({stop}")]
        )
        return list(map(int, found))

    def sealed(self, fingerprint: str, windows: Iterable[int]) -> dict[int, bytes]:
        if not (wanted := list(windows)):
            return {}
        (found,) = self._all([("hmget", self._key(fingerprint, "sealed"), wanted)])
        return {window: data for window, data in zip(wanted, found, strict=True) if data}

    def discard(self, fingerprint: str, windows: Sequence[int]) -> None:
        if windows:
            with self._reaching(), self._redis.pipeline(transaction=True) as pipeline:
                pipeline.zrem(self._key(fingerprint, "windows"), *windows)
                pipeline.hdel(self._key(fingerprint, "sealed"), *windows)
                pipeline.execute()

    def remember(self, key: str, value: str) -> None:
        self._all([("set", self._key(key), value)])

    def recall(self, key: str) -> str | None:
        (value,) = self._all([("get", self._key(key))])
        return None if value is None else str(value.decode())

    def lease(self, token: str, seconds: float) -> bool:
        key = self._key("lease")
        with self._reaching(), self._redis.pipeline(transaction=True) as pipeline:
            pipeline.watch(key)
            if pipeline.get(key) not in (None, token.encode()):
                return False
            pipeline.multi()
            pipeline.set(key, token, px=max(int(seconds * 1000), 1))
            with suppress(redis.WatchError):
                return bool(pipeline.execute())
        return False

    def size(self) -> int:
        """Also refuses a Redis that evicts, as a promoted replica may."""
        for memory in (memories := self._memory()):
            if (policy := memory.get("maxmemory_policy", "noeviction")) != "noeviction":
                raise HubbubError(
                    f"Redis has maxmemory-policy {policy}, under which it may drop counters "
                    "without a word; set it to noeviction"
                )
        return sum(int(memory["used_memory"]) for memory in memories)

    def close(self) -> None:
        self._redis.close()
