"""The Hubbub SDK: randomize values where they arise, and send only the noisy reports."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hubbub.client import Client
    from hubbub.errors import DeliveryError, HubbubError, UnavailableError
    from hubbub.producer import Producer
    from hubbub.receipt import Receipt

__all__ = ["Client", "DeliveryError", "HubbubError", "Producer", "Receipt", "UnavailableError"]

# Loaded on first use, so that importing hubbub costs an app nothing.
_HOMES = {
    "Client": "client",
    "DeliveryError": "errors",
    "HubbubError": "errors",
    "Producer": "producer",
    "Receipt": "receipt",
    "UnavailableError": "errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hubbub' has no attribute {name!r}")
    return getattr(import_module(f"hubbub.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
