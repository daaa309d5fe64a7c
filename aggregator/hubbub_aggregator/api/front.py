"""What every request passes before it reaches a route: Host, CORS and tokens."""

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from hubbub_aggregator.access import Access, Readable
from hubbub_aggregator.gateway import Gateway
from hubbub_aggregator.problems import Problem

READABLE = "hubbub.readable"  # in a request's scope

_FOR_DEVICES = ("/v1/reports", "/v1/manifest")
_FOR_ANYONE = ("/healthz", "/readyz", "/openapi.json")
_LONGEST_QUERY = 60_000


class Front:
    def __init__(self, api: ASGIApp, gateway: Gateway | None, access: Access) -> None:
        self._api, self._gateway, self._access = api, gateway, access
        self._across_origins = CORSMiddleware(
            self._for_devices,
            allow_origins=["*"],
            allow_methods=["GET", "POST"],
            allow_headers=["If-None-Match"],
            expose_headers=["Date", "ETag", "Retry-After"],
            max_age=86_400,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, path, app = dict(scope["headers"]), scope["path"], self._api
        try:
            self._access.check_host(headers.get(b"host", b""))
            if len(scope["query_string"]) > _LONGEST_QUERY:
                raise Problem(414, f"a query may have at most {_LONGEST_QUERY:,} bytes")
            if path in _FOR_DEVICES:
                scope["hubbub.bulk"] = self._access.may_send_in_bulk(headers)
                app = self._across_origins if b"origin" in headers else self._for_devices
            elif path not in _FOR_ANYONE:
                scope[READABLE] = self._readable(path, headers.get(b"authorization", b""))
        except Problem as problem:
            app = problem.response()
        await app(scope, receive, send)

    async def _for_devices(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._gateway and scope["method"] == "POST" and scope["path"] == "/v1/reports":
            await self._gateway.take(scope, receive, send, bulk=scope["hubbub.bulk"])
        else:
            await self._api(scope, receive, send)

    def _readable(self, path: str, authorization: bytes) -> Readable:
        try:
            readable = self._access.readable(authorization)
        except Problem as problem:
            if path == "/metrics" and problem.status == 401 and not authorization:
                return frozenset()  # the operational metrics alone
            raise
        if readable is not None and path.startswith("/v1/metrics/"):
            name = path.split("/")[3]
            if name not in readable:
                raise Problem(403, f"this token does not cover {name!r:.80}")
        return readable
