"""The gateway role: checks uploads, packs them into records, and answers once those are durable.

It is a bare ASGI handler, since a framework would cost more than the work.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from starlette.responses import JSONResponse, Response
from starlette.types import Message, Receive, Scope, Send

from hubbub.admission import Admission, Refusals, Writer
from hubbub.catalog import Catalog
from hubbub.errors import UnavailableError
from hubbub.receipt import REASONS
from hubbub_aggregator.access import Rate
from hubbub_aggregator.instruments import OUTCOMES, Instruments
from hubbub_aggregator.problems import Problem
from hubbub_sketches.errors import FormatError, NewerFormatError
from hubbub_sketches.wire import MAX_UPLOAD_BYTES, Upload, pack, parse_upload

logger = logging.getLogger(__name__)

BUFFER_BYTES = 64 << 20
_REQUEST_BYTES = 4096  # what a waiting request holds besides its body
_BODY_SECONDS = 30
_LINGER = 0.002  # seconds; fuller records are cheaper for everything downstream
_WORTH_A_WRITE = 64  # uploads
_REFUSALS = ("late", "future", "misaligned", "unknown_version", "round_closed", "no_round")

_ACCEPTED_BODY = b'{"refused":[]}'
_ACCEPTED_HEADERS = [
    (b"content-type", b"application/json"),
    (b"content-length", b"%d" % len(_ACCEPTED_BODY)),
]


async def _in_time(receive: Receive, deadline: float) -> Message:
    """A sender that stalls must not keep its share of the buffer."""
    try:
        return await asyncio.wait_for(receive(), deadline - time.monotonic())
    except TimeoutError:
        raise Problem(408, f"an upload must arrive within {_BODY_SECONDS} seconds") from None


def _release(error: BaseException | None) -> None:
    """Its traceback holds uploads in a cycle, which the collector would leave for too long."""
    while error:
        error.__traceback__, error = None, error.__cause__ or error.__context__


class Gateway:
    def __init__(
        self, catalog: Catalog, writer: Writer, rate: Rate, instruments: Instruments
    ) -> None:
        self._catalog, self._admission = catalog, Admission(catalog, writer)
        self._rate, self._instruments = rate, instruments
        self._outcomes = {code: instruments.uploads.labels(name) for code, name in OUTCOMES.items()}
        for reason in _REFUSALS:
            instruments.refused.labels(reason)
        self._writer, self.failing, self.buffered = writer, False, 0
        instruments.buffer.set_function(lambda: self.buffered)
        instruments.buffer_limit.set(BUFFER_BYTES)
        self._uploads: list[Upload] = []
        self._waiters: list[asyncio.Future[Refusals | None]] = []
        self._flusher: asyncio.Task[None] | None = None
        self._appender = ThreadPoolExecutor(1, "append")

    def check_log(self) -> None:
        """After a failure, try empty records: a gateway that is not ready is sent no uploads."""
        if self.failing:
            probes = [(partition, pack([])) for partition in self._writer.lanes.all]
            self._appender.submit(self._writer.append, probes).result()
            self.failing = False

    async def take(self, scope: Scope, receive: Receive, send: Send, bulk: bool) -> None:
        """Without `bulk`, an upload is a device's: one report a metric."""
        chunks: list[bytes] = []
        held, more, deadline = 0, True, time.monotonic() + _BODY_SECONDS
        try:
            if not bulk:
                self._rate.take()
            while more:
                message = await (_in_time(receive, deadline) if chunks else receive())
                if message["type"] == "http.disconnect":
                    return
                size = len(message["body"]) + (0 if chunks else _REQUEST_BYTES)
                chunks.append(message["body"])
                held += size
                self.buffered += size
                if held > MAX_UPLOAD_BYTES + _REQUEST_BYTES:
                    raise Problem(413, f"an upload may have at most {MAX_UPLOAD_BYTES:,} bytes")
                if self.buffered > BUFFER_BYTES:
                    raise Problem(503, "the gateway's buffer is full")
                more = message.get("more_body", False)
            body, chunks = b"".join(chunks), []
            refusals, accepted = await self._admit(body, bulk)
        except (Problem, FormatError, NewerFormatError, UnavailableError) as error:
            problem = Problem.of(error)
            _release(error)
            self._outcomes[problem.status].inc()
            return await problem.response()(scope, receive, send)
        finally:
            self.buffered -= held
        if refusals:
            return await self._refusal(refusals, accepted)(scope, receive, send)
        await send({"type": "http.response.start", "status": 202, "headers": _ACCEPTED_HEADERS})
        await send({"type": "http.response.body", "body": _ACCEPTED_BODY})

    async def _admit(self, body: bytes, bulk: bool) -> tuple[Refusals, bool]:
        """What was refused, and whether anything was not."""
        upload = parse_upload(body)
        entries = len(upload.entries)
        refusals = self._admission.screen(upload, time.time())
        if refusals and any(map(self._catalog.lags, refusals)):
            # Another gateway may have served a newer manifest.
            await asyncio.to_thread(self._catalog.refresh, time.monotonic())
            refusals = self._admission.screen(upload := parse_upload(body), time.time())
        if not bulk:
            self._check_single(upload)
        if upload.entries:
            waiter = asyncio.get_running_loop().create_future()
            self._uploads.append(upload)
            self._waiters.append(waiter)
            if self._flusher is None:
                self._flusher = asyncio.create_task(self._flush())
            if late := await waiter:
                refusals |= late
        return refusals, len(refusals) < entries

    def _check_single(self, upload: Upload) -> None:
        names = set()
        for slot, payload in upload.entries.items():
            manifest = self._catalog[slot.fingerprint]
            if len(payload) > manifest.layout.dtype.itemsize or manifest.name in names:
                raise Problem(
                    401,
                    "an upload with more than one report a metric needs a producer token: "
                    "Producer(token=) or --token, matching the service's --producer-token",
                )
            names.add(manifest.name)

    def _commit(self, uploads: Sequence[Upload]) -> dict[int, Refusals]:
        with self._instruments.append.time():
            late = self._admission.commit(uploads)
        taken: dict[str, int] = defaultdict(int)
        for place, upload in enumerate(uploads):
            for slot, payload in upload.entries.items():
                if slot not in late.get(place, ()):
                    taken[slot.fingerprint] += len(payload)
        for fingerprint, size in taken.items():
            self._instruments.accepted.inc(size // self._catalog[fingerprint].layout.dtype.itemsize)
        missed = sum(len(slots) == len(uploads[place].entries) for place, slots in late.items())
        self._outcomes[202].inc(len(uploads) - missed)
        return late

    async def _flush(self) -> None:
        """One append at a time: whatever arrives during one goes into the next."""
        while self._uploads:
            await asyncio.sleep(_LINGER if len(self._uploads) < _WORTH_A_WRITE else 0)
            uploads, waiters, self._uploads, self._waiters = self._uploads, self._waiters, [], []
            await self._append(uploads, waiters)
        self._flusher = None

    async def _append(
        self, uploads: Sequence[Upload], waiters: Sequence[asyncio.Future[Refusals | None]]
    ) -> None:
        try:
            late = await asyncio.wrap_future(self._appender.submit(self._commit, uploads))
        except Exception as error:
            self.failing, known = True, isinstance(error, UnavailableError)
            logger.error("%d uploads were not taken: %s", len(uploads), error, exc_info=not known)
            _release(error)
            for waiter in waiters:
                if not waiter.done():
                    waiter.set_exception(Problem(503, "the log is unavailable"))
        else:
            for place, waiter in enumerate(waiters):
                if not waiter.done():
                    waiter.set_result(late.get(place))

    def _refusal(self, refusals: Refusals, accepted: bool) -> Response:
        refused = [
            {
                "metric": self._catalog[name].name if name in self._catalog else None,
                "fingerprint": name,
                "window": window,
                "reason": reason,
                "detail": REASONS[reason],
            }
            for (name, window), reason in refusals.items()
        ]
        for reason in refusals.values():
            self._instruments.refused.labels(reason).inc()
        if accepted:
            return JSONResponse({"refused": refused}, 202)
        self._outcomes[422].inc()
        return Problem(422, f"nothing was accepted: {refused[0]['detail']}").response(
            refused=refused
        )
