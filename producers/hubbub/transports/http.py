from hubbub.errors import UnavailableError
from hubbub.transports.endpoint import Endpoint
from hubbub_sketches.errors import FormatError
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.parsing import parse_manifest
from hubbub_sketches.wire import Slot, Upload


class HttpTransport(Endpoint):
    def manifest(self, metric: str) -> Manifest:
        offered = self.request("/v1/manifest", [("metric", metric)]).get("metrics")
        if not isinstance(offered, dict) or metric not in offered:
            raise FormatError(f"{self.url} did not send a manifest")
        return parse_manifest(offered[metric])

    def deliver(self, upload: Upload) -> dict[Slot, str]:
        reply = self.request("/v1/reports", body=upload.to_bytes(), expected=(202, 422))
        try:
            return {Slot(e["fingerprint"], e["window"]): e["reason"] for e in reply["refused"]}
        except KeyError, TypeError:
            raise UnavailableError(f"{self.url} did not acknowledge the upload") from None

    def close(self) -> None:
        pass
