"""What a strict or a recording client raises, where a shipped one would carry on."""

from collections.abc import Mapping

from hubbub.device.terms import Offer
from hubbub.device.values import plain
from hubbub.errors import RefusedError
from hubbub_sketches.errors import InputError
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.mistakes import no_such_metric


def _refuse(problem: str) -> None:
    raise InputError(problem)


def check_event(
    enrolled: Mapping[str, Manifest], offer: Offer | None, metric: str, value: object
) -> None:
    """Until a manifest has come, only the value's form can be checked."""
    kept = plain(value, _refuse)
    if isinstance(kept, str) and kept.encode(errors="ignore").decode() != kept:
        raise InputError("text has a lone surrogate")
    if offer and metric in offer.skipped:
        raise RefusedError(offer.skipped[metric])
    if offer and metric not in enrolled:
        raise InputError(no_such_metric(metric, enrolled))
    if offer:
        enrolled[metric].items([kept])
