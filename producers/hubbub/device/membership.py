"""The metrics that this process takes part in, kept in step with the manifest in the folder."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from hubbub.device import ledger, offers
from hubbub.device.folder import Folder, Sql
from hubbub.device.forks import COMPUTING
from hubbub.device.problems import logger
from hubbub.device.samples import Recorder
from hubbub.device.schedule import Schedule
from hubbub.device.terms import Ceilings, Due, Offer, Terms
from hubbub_sketches.durations import DAY

if TYPE_CHECKING:
    from hubbub_sketches.manifest import Manifest

_MOST_WARNINGS = 8  # of skipped metrics, for one manifest


class Membership:
    def __init__(
        self,
        url: str,
        folder: Folder,
        ceilings: Ceilings,
        shipped: bytes | None,
        recorder: Recorder,
        schedule: Schedule,
    ) -> None:
        self._folder, self._ceilings, self.shipped = folder, ceilings, shipped
        self._recorder, self._schedule = recorder, schedule
        settings = repr((url, ceilings)).encode() + (shipped or b"")
        self._settings = hashlib.sha256(settings).hexdigest()
        self.offer: Offer | None = None
        self._parsed_for: Mapping[str, Terms] = {}
        self._parsed: dict[str, Manifest] = {}

    def load(self, sql: Sql) -> Offer | None:
        """Another process may have fetched a newer manifest."""
        offer = offers.read(sql, self._settings)
        if offer and offer != self.offer:
            excluding = [name for name, terms in offer.enrolled.items() if terms.excludes]
            found = offers.manifests(sql, self._settings) if excluding else {}
            self._recorder.adopt(offer, {n: frozenset(found[n]["exclude"]) for n in excluding})
            self._schedule.adopt(offer)
        self.offer = offer
        return offer

    def manifests(self, sql: Sql | None = None) -> dict[str, Manifest]:
        """Of the enrolled metrics."""
        with COMPUTING:
            from hubbub_sketches.parsing import parse_manifest

            if self.offer and self.offer.enrolled != self._parsed_for:
                offer, found = self._documents(sql) if sql else self._folder.query(self._documents)
                self._parsed = {name: parse_manifest(content) for name, content in found.items()}
                self._parsed_for = offer.enrolled if offer else {}
            return self._parsed

    def _documents(self, sql: Sql) -> tuple[Offer | None, dict[str, Any]]:
        offer = self.load(sql)
        return offer, offers.manifests(sql, self._settings) if offer else {}

    def needs_manifest(self, ripe: Sequence[Due], now: float, eager: bool = False) -> bool:
        """Before every report and at least daily; or, if it was shipped, for the open rounds."""
        if self.shipped is not None:
            return any(due.terms.round is not None for due in ripe)
        return eager or bool(ripe) or not self.offer or abs(now - self.offer.checked) >= DAY

    def enrol_as_shipped(self, now: float) -> None:
        if self.shipped is not None and not self.offer and not self._folder.query(self.load):
            self.enrol(now)

    def enrol(self, now: float, served: object = None, server_time: float | None = None) -> None:
        with COMPUTING:
            from hubbub.device import enrolment

            if self.shipped is None:
                offered = enrolment.offered_in(served)
            else:
                offered, server_time = enrolment.shipped_in(self.shipped), None
                if served is not None:
                    offered = enrolment.with_rounds(offered, enrolment.offered_in(served))
            manifests, skipped = enrolment.enrol(offered, self._ceilings)
            enrolled = {manifest.name: enrolment.terms_of(manifest) for manifest in manifests}
            self._parsed_for, self._parsed = enrolled, {m.name: m for m in manifests}
        told = {enrolment.NOT_CHOSEN, *(self.offer.skipped.values() if self.offer else ())}
        for why in [why for why in skipped.values() if why not in told][:_MOST_WARNINGS]:
            logger.warning("Hubbub skips a metric: %s", why)
        offer = Offer(enrolled, skipped, now, server_time)
        with self._folder.transaction() as sql:
            ledger.enrol(sql, enrolled, now)
            offers.write(sql, self._settings, offer, {name: offered[name] for name in enrolled})
            self.load(sql)
