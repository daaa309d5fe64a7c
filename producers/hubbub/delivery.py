"""Sends uploads a few at a time, and retries each with the same bytes until it is acknowledged."""

import os
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from hubbub.admission import Refusals
from hubbub.errors import UnavailableError
from hubbub.receipt import Receipt
from hubbub.transports.base import Transport
from hubbub_sketches.report import Reports
from hubbub_sketches.wire import ID_BYTES, Slot, Upload

_UPLOAD_BYTES = 512 << 10
_THREADS, _MOST_WAITING = 4, 16


def retrying[T](
    attempt: Callable[[], T], timeout: float, given_up: threading.Event, longest_pause: float = 5
) -> T:
    deadline, pause = time.monotonic() + timeout, 0.1
    while True:
        try:
            return attempt()
        except UnavailableError as error:
            wait = max(error.retry_after, pause * random.uniform(0.5, 1))
            if time.monotonic() + wait > deadline or given_up.wait(wait):
                raise
            pause = min(2 * pause, longest_pause, 5)


def _dealt(reports: Reports) -> Iterator[Reports]:
    """Sorted and dealt like cards, so that a report's place says nothing of its row."""
    hands = -(-reports.rows.nbytes // _UPLOAD_BYTES)
    reports = reports.sorted()
    return (reports[hand::hands] for hand in range(hands))


class Delivery:
    """One call of `send`. On leaving the `with` block, `receipt` accounts for every report."""

    def __init__(self, transport: Transport, timeout: float, receipt: Receipt) -> None:
        self._transport, self._timeout, self._receipt = transport, timeout, receipt
        self._pool = ThreadPoolExecutor(_THREADS, "hubbub-send")
        self._waiting: deque[tuple[Future[Refusals], int]] = deque()
        self._given_up = threading.Event()

    def send(self, reports: Reports, window: int) -> None:
        for hand in _dealt(reports):
            upload = Upload(os.urandom(ID_BYTES), {Slot(hand.fingerprint, window): hand.to_bytes()})
            self._waiting.append((self._pool.submit(self._deliver, upload), len(hand)))
            if len(self._waiting) > _MOST_WAITING:
                self._settle()

    def _deliver(self, upload: Upload) -> Refusals:
        return retrying(lambda: self._transport.deliver(upload), self._timeout, self._given_up)

    def _settle(self) -> None:
        future, reports = self._waiting[0]
        refusals = future.result()
        self._waiting.popleft()
        if refusals:
            self._receipt.left_out[next(iter(refusals.values()))] += reports
        else:
            self._receipt.sent += reports

    def __enter__(self) -> Delivery:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            while self._waiting and failure is None:
                self._settle()
        finally:
            self._given_up.set()
            self._pool.shutdown(cancel_futures=True)
            while self._waiting:
                future, reports = self._waiting[0]
                if not future.cancelled() and future.exception() is None:
                    self._settle()
                    continue
                self._waiting.popleft()
                if not future.cancelled() and isinstance(future.exception(), UnavailableError):
                    self._receipt.unconfirmed += reports
