"""Decides which of a service's metrics a device takes part in. The service is not trusted."""

import json
from typing import Any

from hubbub.ceilings import check_ceilings
from hubbub.device.problems import one_line
from hubbub.device.terms import Ceilings, Terms, exact, inexact
from hubbub.errors import HubbubError, RefusedError
from hubbub_sketches.durations import DAY, format_duration
from hubbub_sketches.errors import FormatError, InputError, NewerFormatError
from hubbub_sketches.kinds.heatmap import HeatmapManifest
from hubbub_sketches.manifest import FORMAT, Manifest
from hubbub_sketches.parsing import parse_manifest
from hubbub_sketches.rounds import RoundsManifest

NOT_CHOSEN = "the metric is not among this client's metrics="

_MOST_METRICS = 1000
_REPORT_BYTES, _UPLOAD_BYTES = 16 << 10, 256 << 10
_LONGEST_WINDOW = 366 * DAY


def offered_in(document: object) -> dict[str, Any]:
    match document:
        case {"format": int(version)} if version > FORMAT:
            raise NewerFormatError("the manifest")
        case {"format": int(), "metrics": dict(metrics)} if len(metrics) <= _MOST_METRICS:
            return metrics
    raise FormatError(
        f"this is not a manifest of up to {_MOST_METRICS:,} metrics; `hubbub manifest` writes one"
    )


def shipped_in(text: bytes) -> dict[str, Any]:
    try:
        return offered_in(json.loads(text))
    except ValueError as error:
        raise InputError(f"manifest= takes what `hubbub manifest` writes: {error}") from None


def with_rounds(shipped: dict[str, Any], served: dict[str, Any]) -> dict[str, Any]:
    """Shipped manifests take only the open round from the service."""
    merged = dict(shipped)
    for name, content in served.items():
        match shipped.get(name), content:
            case {"fingerprint": ours}, {"fingerprint": theirs, "round": asked} if ours == theirs:
                merged[name] = {**shipped[name], "round": asked}
    return merged


def terms_of(manifest: Manifest) -> Terms:
    asked = manifest.round if isinstance(manifest, RoundsManifest) else None
    mapped = isinstance(manifest, HeatmapManifest) and [*manifest.latitude, *manifest.longitude]
    return Terms(
        manifest.name,
        manifest.fingerprint,
        manifest.epsilon,
        manifest.window,
        manifest.grace,
        round=(asked.window if asked else -1) if manifest.interactive else None,
        pools=manifest.holds_sets,
        paired=manifest.cells == ("text", "number"),
        excludes=bool(getattr(manifest, "exclude", None)),
        casefold=getattr(manifest, "casefold", False),
        reserves=isinstance(manifest, RoundsManifest) and hasattr(manifest.first_round(), "deny"),
        bounds=mapped or None,
    )


def _check(name: str, manifest: Manifest, ceilings: Ceilings, others: list[Manifest]) -> None:
    if manifest.name != name:
        raise FormatError(f"the manifest listed as {name!r:.70} is another metric's")
    check_ceilings(manifest, ceilings.max_epsilon, ceilings.trust_server)
    sizes = [m.layout.dtype.itemsize for m in (manifest, *others)]
    if sizes[0] > _REPORT_BYTES or sum(sizes) > _UPLOAD_BYTES:
        raise RefusedError(
            f"{name} has reports of {sizes[0]:,} bytes; a device sends at most "
            f"{_REPORT_BYTES:,} a metric and {_UPLOAD_BYTES:,} in all"
        )
    if manifest.window > _LONGEST_WINDOW:
        raise RefusedError(f"{name} has a window of over {format_duration(_LONGEST_WINDOW)}")
    own, *theirs = (exact(m.epsilon) * terms_of(m).windows_a_day for m in (manifest, *others))
    if own + sum(theirs) > exact(ceilings.daily_epsilon):
        raise RefusedError(
            f"{name} spends epsilon {manifest.epsilon:g} a window of "
            f"{format_duration(manifest.window)}, so {inexact(own):g} a day beside "
            f"{inexact(sum(theirs)):g} for other metrics, above daily_epsilon "
            f"({ceilings.daily_epsilon:g}); raise that, or choose with metrics="
        )


def enrol(offered: dict[str, Any], ceilings: Ceilings) -> tuple[list[Manifest], dict[str, str]]:
    """Those that fit, in the app's order or else the service's, and why each other does not."""
    wanted = offered if ceilings.metrics is None else ceilings.metrics
    enrolled: list[Manifest] = []
    skipped = {one_line(name): NOT_CHOSEN for name in offered if name not in wanted}
    for name in wanted:
        try:
            if name not in offered:
                raise RefusedError(f"the service offers no metric {name!r:.70}")
            _check(name, manifest := parse_manifest(offered[name]), ceilings, enrolled)
            enrolled.append(manifest)
        except HubbubError as error:
            skipped[one_line(name)] = one_line(error)
        except Exception:  # one metric's manifest must not cost the others their reports
            skipped[one_line(name)] = f"the manifest of {name!r:.70} cannot be read"
    return enrolled, skipped
