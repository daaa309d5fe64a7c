"""Errors as RFC 9457 problem details."""

import logging
from http import HTTPStatus
from typing import Any

from starlette.responses import JSONResponse

from hubbub.errors import UnavailableError
from hubbub_sketches.errors import NewerFormatError

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"


class Problem(Exception):
    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status, self.detail = status, detail

    @classmethod
    def of(cls, error: Exception) -> Problem:
        if isinstance(error, Problem):
            return error
        if isinstance(error, UnavailableError):
            logger.error("%s", error)  # it names hosts, which callers need not learn
            return cls(503, "the service cannot reach its log or its store")
        # What is too new for this copy of the service may suit the next one asked.
        return cls(503 if isinstance(error, NewerFormatError) else 400, str(error))

    def response(self, **members: Any) -> JSONResponse:
        title = HTTPStatus(self.status).phrase
        content = {"type": "about:blank", "title": title, "status": self.status}
        headers = {"Retry-After": "1"} if self.status in (429, 503) else None
        if self.status == 401:
            headers = {"WWW-Authenticate": 'Basic realm="Hubbub", charset="UTF-8"'}
        detail = self.detail.encode(errors="replace").decode()
        return JSONResponse(
            {**content, "detail": detail, **members}, self.status, headers, MEDIA_TYPE
        )
