from contextlib import suppress
from urllib.parse import urlsplit

from hubbub_sketches.errors import InputError


def checked_url(url: str) -> str:
    with suppress(ValueError, TypeError, AttributeError):
        parts = urlsplit(url)
        named = parts.hostname and parts.port != 0 and not (parts.username or parts.query)
        if parts.scheme in ("http", "https") and named:
            return url.rstrip("/")
    raise InputError("the service's URL must look like http://127.0.0.1:8000")
