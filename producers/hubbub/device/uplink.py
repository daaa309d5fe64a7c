"""The device's calls to the service, under one backoff that all its processes share."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

from hubbub.device import outbox
from hubbub.device.folder import Folder, Sql
from hubbub.device.forks import COMPUTING
from hubbub.device.problems import logger, one_line
from hubbub.errors import RefusedError, UnavailableError

if TYPE_CHECKING:
    from urllib.request import BaseHandler

    from hubbub.transports.http import HttpTransport

_SECONDS_A_CALL, _MANIFEST_BYTES = 10, 64 << 20


class Uplink:
    def __init__(
        self, url: str, folder: Folder, clock: Callable[[], float], transport: BaseHandler | None
    ) -> None:
        self._url, self._folder, self._clock, self._transport = url, folder, clock, transport

    @cached_property
    def _service(self) -> HttpTransport:
        with COMPUTING:
            from hubbub.transports.http import HttpTransport

            import_module("encodings.idna")  # or the first connection would, with a fork unguarded
            return HttpTransport(
                self._url, _SECONDS_A_CALL, most_bytes=_MANIFEST_BYTES, transport=self._transport
            )

    def begin(self, sql: Sql) -> None:
        """A failure until it ends well: the process may die first, and others are to keep off."""
        now = self._clock()
        outbox.Backoff.read(sql, now).failed(now).write(sql)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """The calls that follow `begin`."""
        try:
            yield
        except UnavailableError as error:
            if error.retry_after:
                with self._folder.transaction() as sql:
                    now = self._clock()
                    outbox.Backoff.read(sql, now).asked(now, error.retry_after).write(sql)
            raise
        with self._folder.transaction() as sql:
            outbox.Backoff().write(sql)

    def manifest(self) -> tuple[Any, float | None]:
        """With the service's time."""
        return self._service.request("/v1/manifest"), self._service.server_time

    def send_waiting(self) -> RefusedError | None:
        """Returns the last refusal. What was refused is not sent again."""
        refusal, waiting = None, self._folder.query(outbox.oldest)
        while waiting:
            upload_id, statuses = waiting[0], self._send(*waiting)
            with self._folder.transaction() as sql:
                outbox.settle(sql, upload_id, statuses)
                waiting = outbox.oldest(sql)
            logger.debug("upload %s: %s", upload_id.hex(), ", ".join(statuses.values()))
            for status in set(statuses.values()) - {outbox.SENT}:
                refusal = RefusedError(f"a report was {status}")
        return refusal

    def _send(
        self, upload_id: bytes, reports: list[tuple[str, int, bytes]]
    ) -> dict[tuple[str, int], str]:
        service = self._service  # which imports the next line's module, with forks held off
        from hubbub_sketches.wire import Slot, Upload

        entries = {Slot(fingerprint, start): payload for fingerprint, start, payload in reports}
        upload = Upload(upload_id, entries)
        if os.environ.get("HUBBUB_LOG_UPLOADS") == "1":
            logger.warning("Hubbub: sending to %s: %s", service.url, upload.to_bytes().hex())
        try:
            refusals = service.deliver(upload)
        except RefusedError as error:
            if error.status < 400:  # a captive portal, or a service that has moved
                raise UnavailableError(str(error)) from error
            refusals = dict.fromkeys(entries, f"HTTP {error.status}")
        return {
            slot: f"refused: {one_line(refusals[slot], 40)}" if slot in refusals else outbox.SENT
            for slot in entries
        }
