"""The live page: static files that ask the same routes as any analyst."""

import gzip
import hashlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from fastapi import APIRouter, Request, Response

from hubbub_aggregator.problems import Problem

_WEB = Path(__file__).parent.parent / "web"
_PLOTLY = "plotly.min.js"
_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
# plotly.js adds an empty <style>, which it fills through the CSSOM.
_EMPTY_STYLE = "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='"
_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'self'; style-src 'self' {_EMPTY_STYLE}; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "private, no-cache",  # kept, and checked by ETag, so no upgrade is missed
    "Referrer-Policy": "no-referrer",
    "Vary": "Accept-Encoding",
    "X-Content-Type-Options": "nosniff",
}


class _Asset(NamedTuple):
    plain: bytes
    compressed: bytes
    tag: str


def _locate(name: str) -> Path:
    if name == _PLOTLY and (package := find_spec("plotly")) and package.origin:
        return Path(package.origin).parent / "package_data" / _PLOTLY
    if name in (path.name for path in _WEB.iterdir() if path.suffix in _MEDIA_TYPES):
        return _WEB / name
    raise Problem(404, f"the page has no file {name!r:.80}")


@cache
def _load(name: str) -> _Asset:
    """On first use, so that a service whose page nobody opens pays nothing for it."""
    content = _locate(name).read_bytes()
    tag = f'"{hashlib.sha256(content).hexdigest()[:20]}"'
    return _Asset(content, gzip.compress(content, 6), tag)


def _serve(name: str, request: Request) -> Response:
    asset, media_type = _load(name), _MEDIA_TYPES[Path(name).suffix]
    headers = {**_HEADERS, "ETag": f"W/{asset.tag}"}
    if asset.tag in request.headers.get("If-None-Match", ""):
        return Response(None, 304, headers)
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        return Response(asset.compressed, 200, {**headers, "Content-Encoding": "gzip"}, media_type)
    return Response(asset.plain, 200, headers, media_type)


def routes() -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.api_route("/", methods=["GET", "HEAD"])
    def index(request: Request) -> Response:
        return _serve("index.html", request)

    @router.get("/web/{name}")
    def asset(name: str, request: Request) -> Response:
        return _serve(name, request)

    return router
