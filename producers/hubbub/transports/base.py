from typing import Protocol

from hubbub.admission import Refusals
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.wire import Upload


class Transport(Protocol):
    """Each call makes one attempt, and raises UnavailableError if another might succeed."""

    def manifest(self, metric: str) -> Manifest: ...

    def deliver(self, upload: Upload) -> Refusals:
        """Returns once the log has the upload durably."""

    def close(self) -> None: ...
