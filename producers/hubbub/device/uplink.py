"""The device's calls to the service, under one backoff that all its processes share."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from hubbub.device import outbox
from hubbub.device.folder import Folder
from hubbub.device.forks import COMPUTING
from hubbub.errors import RefusedError, UnavailableError

if TYPE_CHECKING:
    from hubbub.transports.http import HttpTransport

logger = logging.getLogger("hubbub.client")

_SECONDS_A_CALL, _MANIFEST_BYTES = 10, 64 << 20


class Uplink:
    def __init__(self, url: str, folder: Folder, clock: Callable[[], float]) -> None:
        self._url, self._folder, self._clock = url, folder, clock

    @cached_property
    def _service(self) -> "HttpTransport":
        with COMPUTING:
            from hubbub.transports.http import HttpTransport

            return HttpTransport(self._url, _SECONDS_A_CALL, most_bytes=_MANIFEST_BYTES)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Counted as a failure until it ends well, since the process may not live that long."""
        with self._folder.transaction() as sql:
            backoff = outbox.Backoff.read(sql, self._clock()).failed(self._clock())
            backoff.write(sql)
        try:
            yield
        except UnavailableError as error:
            with self._folder.transaction() as sql:
                backoff.asked(self._clock(), error.retry_after).write(sql)
            raise
        with self._folder.transaction() as sql:
            outbox.Backoff().write(sql)

    def manifest(self) -> tuple[Any, float | None]:
        """With the service's time."""
        return self._service.request("/v1/manifest"), self._service.server_time

    def send_waiting(self) -> None:
        service = self._service
        from hubbub_sketches.wire import Slot, Upload

        while True:
            with self._folder.transaction(writing=False) as sql:
                if not (waiting := outbox.oldest(sql)):
                    return
            upload = Upload(waiting[0], {Slot(*entry[:2]): entry[2] for entry in waiting[1]})
            try:
                refusals = service.deliver(upload)
            except RefusedError as error:
                if error.status < 400:  # a captive portal, or a service that has moved
                    raise UnavailableError(str(error)) from error
                refusals = dict.fromkeys(upload.entries, f"HTTP {error.status}")
            statuses: dict[tuple[str, int], str] = {
                slot: f"refused: {refusals[slot]!s:.40}" if slot in refusals else outbox.SENT
                for slot in upload.entries
            }
            with self._folder.transaction() as sql:
                outbox.settle(sql, upload.id, statuses)
            logger.debug("upload %s: %s", upload.id.hex(), ", ".join(statuses.values()))
