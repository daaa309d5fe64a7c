from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hubbub_sketches.errors import HubbubError

ROLES = ("gateway", "aggregator", "api", "publisher")


@dataclass(frozen=True, repr=False)  # it holds secrets
class ServiceSettings:
    host: str = "127.0.0.1"
    port: int = 8000
    data: Path = Path("hubbub-data")
    kafka: str | None = None
    redis: str | None = None
    namespace: str = "hubbub"
    partitions: int = 12
    roles: frozenset[str] = frozenset(ROLES)
    kafka_options: Mapping[str, Any] = field(default_factory=dict)
    query_tokens: Sequence[str] = ()  # each a token, or a token, ":" and metrics joined by "+"
    producer_tokens: Sequence[str] = ()
    public: bool = False
    allowed_hosts: Sequence[str] = ()
    upload_rate: int = 100_000  # a second, from devices
    query_rate: int = 2000  # a second and token

    def __post_init__(self) -> None:
        if unknown := self.roles - set(ROLES):
            raise HubbubError(f"{min(unknown)!r} is not a role; choose from {', '.join(ROLES)}")
        if not 0 <= self.port < 1 << 16:
            raise HubbubError("--port must be from 0 to 65535")
        if not 1 <= self.partitions <= 1024:
            raise HubbubError("--partitions must be from 1 to 1024")
        if min(self.upload_rate, self.query_rate) < 1:
            raise HubbubError("a rate must be at least 1")
        if self.kafka and not self.redis and self.needs_store:
            raise HubbubError("--kafka needs --redis beside it, except for --role gateway alone")
        if self.redis and not self.kafka:
            raise HubbubError("--redis needs --kafka beside it")
        if not self.kafka and self.roles != set(ROLES):
            raise HubbubError("--role needs --kafka and --redis: a data folder serves one process")

    @property
    def needs_store(self) -> bool:
        return self.roles != {"gateway"}
