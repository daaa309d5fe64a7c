from typing import TYPE_CHECKING

from hubbub_sketches.errors import HubbubError

if TYPE_CHECKING:  # dataclasses would slow the import of Client
    from hubbub.receipt import Receipt

__all__ = ["DeliveryError", "HubbubError", "RefusedError", "StateError", "UnavailableError"]


class UnavailableError(HubbubError):
    """A server cannot be reached or cannot work now. The same request may succeed later."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RefusedError(HubbubError):
    """A request was refused, and repeating it will not help."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


class StateError(HubbubError):
    """A device's state folder cannot be read or written."""


class DeliveryError(HubbubError):
    """Sending stopped part of the way. `receipt` says how far it got."""

    def __init__(self, cause: Exception | str, receipt: Receipt) -> None:
        doubt = f"; {receipt.unconfirmed:,} more may have arrived" if receipt.unconfirmed else ""
        super().__init__(f"{cause}. Before that, {receipt.sent:,} reports were sent{doubt}")
        self.receipt = receipt
