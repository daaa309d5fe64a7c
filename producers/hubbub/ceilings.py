"""Limits that the app sets and the server cannot raise."""

from hubbub.errors import RefusedError
from hubbub_sketches.manifest import Manifest


def check_ceilings(manifest: Manifest, max_epsilon: float, trust_server: bool) -> None:
    if manifest.central and not trust_server:
        raise RefusedError(
            f"{manifest.name} uses {manifest.mechanism}, in which the server sees sampled values "
            "as they are; allow that with trust_server=True (--trust-server)"
        )
    if not manifest.spent <= max_epsilon:
        raise RefusedError(
            f"{manifest.name} spends epsilon {manifest.epsilon:g} a report, above "
            f"max_epsilon ({max_epsilon:g}); raise that to allow it"
        )
