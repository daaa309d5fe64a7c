"""From uploads to acknowledged records. The gateway and `Producer(kafka=)` both go through here."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple, Protocol

from hubbub.catalog import Catalog
from hubbub.plausibility import Plausibility
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.wire import MAX_UPLOAD_BYTES, Slot, Upload, pack, packed_bytes

Refusals = dict[Slot, str]


class Lanes(NamedTuple):
    """Partition counts, recorded once. Raw votes have their own, which are kept only briefly."""

    reports: int
    votes: int

    @property
    def all(self) -> range:
        return range(self.reports + self.votes)

    def of(self, manifest: Manifest) -> range:
        return self.all[self.reports :] if manifest.central else range(self.reports)


class Writer(Protocol):
    lanes: Lanes

    def append(self, records: Sequence[tuple[int, bytes]]) -> list[float]:
        """Write (partition, record) pairs durably, and return the log's own time for each."""


class Admission:
    def __init__(self, catalog: Catalog, writer: Writer) -> None:
        self._catalog, self._writer = catalog, writer
        self._plausibility = cache(lambda fingerprint: Plausibility(catalog[fingerprint]))

    def screen(self, upload: Upload, now: float) -> Refusals:
        """Take out the entries that cannot count. Raises FormatError for a malformed report."""
        refusals = {}
        for slot, payload in upload.entries.items():
            if slot.fingerprint not in self._catalog:
                refusals[slot] = "unknown_version"
                continue
            manifest = self._catalog[slot.fingerprint]
            self._plausibility(slot.fingerprint).check(payload)
            if reason := manifest.refusal(slot.window, now):
                refusals[slot] = reason
            elif manifest.interactive and slot.window != self._catalog.round_window(
                slot.fingerprint
            ):
                refusals[slot] = "no_round"
        for slot in refusals:
            del upload.entries[slot]
        return refusals

    def commit(self, uploads: Sequence[Upload]) -> dict[int, Refusals]:
        """Append screened uploads. Returns, by place in `uploads`, what arrived too late.

        That is judged by the log's time, as the aggregator will judge it.
        """
        manifests = {
            s: self._catalog[s.fingerprint] for s in {s for u in uploads for s in u.entries}
        }
        records = list(self._records(uploads, manifests))
        times = self._writer.append([(where, pack(held.values())) for where, held in records])
        refusals: dict[int, Refusals] = defaultdict(dict)
        for (_, held), moment in zip(records, times, strict=True):
            for slot, manifest in manifests.items():
                if reason := manifest.refusal(slot.window, moment):
                    for place in (place for place in held if slot in held[place].entries):
                        refusals[place][slot] = reason
        return dict(refusals)

    def _records(
        self, uploads: Sequence[Upload], manifests: dict[Slot, Manifest]
    ) -> Iterator[tuple[int, dict[int, Upload]]]:
        lanes = {slot: self._writer.lanes.of(manifest) for slot, manifest in manifests.items()}
        distinct = set(lanes.values())
        for lane in distinct:
            held: list[dict[int, Upload]] = [{} for _ in lane]
            sizes = [0] * len(lane)
            for place, upload in enumerate(uploads):
                if len(distinct) > 1:
                    entries = {s: part for s, part in upload.entries.items() if lanes[s] == lane}
                    upload = Upload(upload.id, entries)
                # The ID picks the partition, so that duplicates meet in one place.
                i, size = int.from_bytes(upload.id[:4], "little") % len(lane), packed_bytes(upload)
                if sizes[i] and sizes[i] + size > MAX_UPLOAD_BYTES:
                    yield lane[i], held[i]
                    held[i], sizes[i] = {}, 0
                held[i][place] = upload
                sizes[i] += size
            yield from ((lane[i], held[i]) for i, size in enumerate(sizes) if size)
