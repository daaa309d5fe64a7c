"""What the log says about metrics: every version's manifest, and which one is offered today."""

import json
import threading
import time
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, cast

from hubbub_sketches.definition import Settings
from hubbub_sketches.errors import NewerFormatError
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.parsing import parse_manifest
from hubbub_sketches.rounds import Round, RoundsManifest
from hubbub_sketches.wire import Slot

_FORMAT = 1


class Table(Protocol):
    """Durable keyed values in the log: a compacted topic, or a table in SQLite."""

    def put(self, entries: Mapping[str, bytes | None]) -> None:
        """Returns once they are durable. None deletes a key."""

    def changes(self) -> Sequence[tuple[str, bytes | None]]:
        """In order, all that was put since the last call, up to the moment of this one."""

    def close(self) -> None: ...


class Listing(NamedTuple):
    fingerprint: str
    settings: Settings
    offered: bool  # false once the metric has left the metrics file


def encode(content: object) -> bytes:
    return bytes([_FORMAT]) + zlib.compress(json.dumps(content).encode(), 1)


def decode(value: bytes) -> Any:
    if value[0] > _FORMAT:
        raise NewerFormatError(f"catalog format {value[0]}")
    return json.loads(zlib.decompress(value[1:]))


def round_number(key: str) -> int:
    return int(key.split("/")[2])


class Catalog:
    """Safe to read from any thread. Its keys are listed in docs/storage.md."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._lock = threading.Lock()
        self._refreshed = float("-inf")
        self._indexed = True
        self._parsed: dict[str, Manifest] = {}
        self._manifest_keys: dict[str, str] = {}
        self._releases: dict[str, list[str]] = {}
        self._rounds: dict[str, tuple[str, Round]] = {}
        self.entries: dict[str, bytes] = {}
        self.listings: dict[str, Listing] = {}
        self.refresh()

    def refresh(self, unless_since: float = float("inf")) -> None:
        """Read to the log's end, unless a refresh began after that `time.monotonic()`."""
        with self._lock:
            if self._refreshed > unless_since:
                return
            began = time.monotonic()
            if changes := self._table.changes():
                merged = {**self.entries, **dict(changes)}
                self.entries = {key: value for key, value in merged.items() if value is not None}
                self._indexed = False
            if not self._indexed:  # so that an entry in a newer format fails every refresh
                self._index()
                self._indexed = True
            self._refreshed = began

    def _index(self) -> None:
        self._manifest_keys = {key[-16:]: key for key in self.under("manifest/")}
        listings = {}
        for key in self.under("metric/"):
            content = self.get(key)
            # In a rolling upgrade, a newer release may have written settings of its own.
            known = {k: v for k, v in content["settings"].items() if k in Settings.model_fields}
            settings = Settings.model_validate(known)
            listing = Listing(content["fingerprint"], settings, content["offered"])
            listings[key.removeprefix("metric/")] = listing
        self.listings = listings
        firsts: dict[str, dict[int, str]] = {}
        for key in self.under("round/"):
            firsts.setdefault(key.split("/")[1], {}).setdefault(round_number(key), key)
        self._releases = {name: [keys[n] for n in sorted(keys)] for name, keys in firsts.items()}

    def under(self, prefix: str) -> list[str]:
        """Keys, oldest first."""
        return [key for key in self.entries if key.startswith(prefix)]

    def get(self, key: str) -> Any:
        value = self.entries.get(key)
        return value and decode(value)

    def put(self, entries: Mapping[str, object]) -> None:
        self._table.put({key: None if c is None else encode(c) for key, c in entries.items()})
        self.refresh()

    @property
    def fingerprints(self) -> list[str]:
        return list(self._manifest_keys)

    def __contains__(self, fingerprint: str) -> bool:
        return fingerprint in self._manifest_keys

    def __getitem__(self, fingerprint: str) -> Manifest:
        if (manifest := self._parsed.get(fingerprint)) is None:
            manifest = parse_manifest(self.get(self._manifest_keys[fingerprint]))
            manifest = self._parsed.setdefault(fingerprint, manifest)
        return manifest

    def current(self, name: str) -> Manifest:
        return self[self.listings[name].fingerprint]

    def releases(self, fingerprint: str) -> list[str]:
        """Keys of a version's releases, oldest first. The last also holds its open round."""
        return self._releases.get(fingerprint, [])

    def round(self, fingerprint: str) -> Round | None:
        if not (keys := self.releases(fingerprint)):
            return None
        key, known = self._rounds.get(fingerprint, ("", None))
        if key != keys[-1] and (entry := self.get(keys[-1])):
            manifest = cast(RoundsManifest[Round], self[fingerprint])
            known = manifest.parse_release(entry["release"]).round
            self._rounds[fingerprint] = keys[-1], known
        return known

    def round_window(self, fingerprint: str) -> int | None:
        return asked.window if (asked := self.round(fingerprint)) else None

    def served(self, name: str) -> Manifest:
        """The current version as devices get it: with its open round, if it runs in rounds."""
        manifest = self.current(name)
        if isinstance(manifest, RoundsManifest) and (asked := self.round(manifest.fingerprint)):
            return manifest.in_round(asked)
        return manifest

    def lags(self, slot: Slot) -> bool:
        """Whether a refresh might tell more about the slot."""
        if slot.fingerprint not in self._manifest_keys:
            return True
        interactive = self[slot.fingerprint].interactive
        return interactive and (self.round_window(slot.fingerprint) or 0) < slot.window

    def versions(self, name: str) -> list[Manifest]:
        return [self[key[-16:]] for key in self.under(f"manifest/{name}/")]

    @property
    def offered(self) -> list[str]:
        return [name for name, listing in self.listings.items() if listing.offered]
