"""The gateway role: checks uploads, packs them into records, and answers once those are durable.

It is a bare ASGI handler, since a framework would cost more than the work.
"""

import asyncio
import logging
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from hubbub.admission import Admission, Refusals, Writer
from hubbub.catalog import Catalog
from hubbub.errors import UnavailableError
from hubbub.receipt import REASONS
from hubbub_aggregator.problems import Problem
from hubbub_sketches.errors import FormatError, NewerFormatError
from hubbub_sketches.wire import MAX_UPLOAD_BYTES, Upload, parse_upload

logger = logging.getLogger(__name__)

BUFFER_BYTES = 64 << 20
_REQUEST_BYTES = 4096  # what a waiting request holds besides its body
_LINGER = 0.002  # seconds; fuller records are cheaper for everything downstream
_WORTH_A_WRITE = 64  # uploads

_ACCEPTED_BODY = b'{"refused":[]}'
_ACCEPTED_HEADERS = [
    (b"content-type", b"application/json"),
    (b"content-length", b"%d" % len(_ACCEPTED_BODY)),
]


class Gateway:
    def __init__(self, catalog: Catalog, writer: Writer, buffer_bytes: int = BUFFER_BYTES) -> None:
        self._catalog, self._admission = catalog, Admission(catalog, writer)
        self._limit = buffer_bytes
        self.buffered = 0
        self._uploads: list[Upload] = []
        self._waiters: list[asyncio.Future[Refusals | None]] = []
        self._flusher: asyncio.Task[None] | None = None
        self._appender = ThreadPoolExecutor(1, "append")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        chunks, held, more = [], _REQUEST_BYTES, True
        self.buffered += held
        try:
            while more:
                message = await receive()
                if message["type"] == "http.disconnect":
                    return
                chunks.append(chunk := message["body"])
                held += len(chunk)
                self.buffered += len(chunk)
                if held > MAX_UPLOAD_BYTES + _REQUEST_BYTES:
                    raise Problem(413, f"an upload may have at most {MAX_UPLOAD_BYTES:,} bytes")
                if self.buffered > self._limit:
                    raise Problem(503, "the gateway's buffer is full")
                more = message.get("more_body", False)
            refusals, accepted = await self._admit(b"".join(chunks))
        except (Problem, FormatError, NewerFormatError, UnavailableError) as error:
            return await Problem.of(error).response()(scope, receive, send)
        finally:
            self.buffered -= held
        if refusals:
            return await self._refusal(refusals, accepted)(scope, receive, send)
        await send({"type": "http.response.start", "status": 202, "headers": _ACCEPTED_HEADERS})
        await send({"type": "http.response.body", "body": _ACCEPTED_BODY})

    async def _admit(self, body: bytes) -> tuple[Refusals, bool]:
        """What was refused, and whether anything was not."""
        upload = parse_upload(body)
        entries = len(upload.entries)
        for slot in upload.entries:
            if self._catalog.lags(slot):  # another gateway may have served a newer manifest
                await asyncio.to_thread(self._catalog.refresh, time.monotonic())
                break
        refusals = self._admission.screen(upload, time.time())
        if upload.entries:
            waiter = asyncio.get_running_loop().create_future()
            self._uploads.append(upload)
            self._waiters.append(waiter)
            if self._flusher is None:
                self._flusher = asyncio.create_task(self._flush())
            if late := await waiter:
                refusals |= late
        return refusals, len(refusals) < entries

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
            late = await asyncio.wrap_future(self._appender.submit(self._admission.commit, uploads))
        except Exception as error:
            known = isinstance(error, UnavailableError)
            logger.error("%d uploads were not taken: %s", len(uploads), error, exc_info=not known)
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
        if accepted:
            return JSONResponse({"refused": refused}, 202)
        return Problem(422, f"nothing was accepted: {refused[0]['detail']}").response(
            refused=refused
        )
