"""Holds an SDK's real bytes against what a metric declares."""

import json
import multiprocessing
import shlex
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from hubbub.device.reporting import items_of
from hubbub.device.values import plain
from hubbub_sketches.arrays import Array
from hubbub_sketches.auditing import FALSE_ALARM, least_chance, lower_bound, most_chance
from hubbub_sketches.errors import FormatError, HubbubError
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.noise import SCALE, Noise
from hubbub_sketches.rounds import RoundsManifest
from hubbub_sketches.sampling import UNSAMPLED, Poisson, Sampled

Encoder = Callable[[Manifest, Any, int], bytes]  # that many reports of one value

_MOST_BYTES = 64 << 20  # of one value's reports
_MOST_ROUNDS = 4
_UNSUPPORTED = 3  # an encoder's exit status
_VARIED = 100  # changes from one report to the next, past which two batches cannot agree by chance


class UnsupportedError(HubbubError):
    pass


def python_sdk(manifest: Manifest, value: Any, repeats: int) -> bytes:
    """As a Client does it, but many at a time."""
    items = items_of(manifest, plain(value, print))
    return manifest.randomize(items[np.zeros(repeats, np.intp)], Noise()).to_bytes()


def command_encoder(command: str) -> Encoder:
    def encode(manifest: Manifest, value: Any, repeats: int) -> bytes:
        request = json.dumps(
            {"manifest": manifest.to_json(), "values": [value], "repeats": repeats}
        )
        try:
            done = subprocess.run(shlex.split(command), input=request.encode(), capture_output=True)
        except (OSError, ValueError, IndexError) as error:
            raise HubbubError(f"cannot run the encoder: {error}") from None
        said = done.stderr.decode(errors="replace").strip()[-300:]
        if done.returncode:
            kind = UnsupportedError if done.returncode == _UNSUPPORTED else HubbubError
            raise kind(said or f"the encoder ended with status {done.returncode}")
        return done.stdout

    return encode


@dataclass
class Verdict:
    metric: str
    mechanism: str
    declared: float
    exact: float  # from the thresholds
    measured: float | None = None  # a lower bound, where the bytes can give one
    pair: list[Any] | None = None
    reports: int = 0  # a value
    faults: list[str] = field(default_factory=list)
    skipped: str | None = None


def far_apart_values(manifest: Manifest) -> list[Any]:
    """The ends of what the metric takes, a value beyond them, and null."""
    first, middle, last = manifest.stand_ins(100)[::49][:3]
    ends = getattr(manifest, "range", None)
    if manifest.cells == ("number",) and ends:
        return [*ends, middle, 2 * ends[1] - ends[0], None]
    if manifest.cells == ("text", "number") and ends:
        return [[first[0], ends[0]], [first[0], ends[1]], [last[0], ends[1]], ["\a", ends[0]], None]
    if isinstance(first, str):
        return [first, middle, (getattr(manifest, "values", None) or [last])[-1], "é" * 200, None]
    return [*(list(value) for value in (first, middle, last)), None]


def _rounds(manifest: Manifest, values: list[Any]) -> Iterator[Manifest]:
    """The manifest as it is, or in the first rounds that a crowd of these values would meet."""
    if not isinstance(manifest, RoundsManifest):
        yield manifest
        return
    release, crowd = manifest.start(), manifest.items(values * 20_000)
    for _ in range(_MOST_ROUNDS):
        yield (asking := manifest.in_round(release.round))
        votes = asking.layout.tally(asking.randomize(crowd, Noise()).rows)
        release = manifest.advance(release, votes, 0, Noise())
        if release.runs or release.withheld:
            return


def _in_a_fork(work: Callable[[], bytes]) -> bytes:
    if "fork" not in multiprocessing.get_all_start_methods():
        return work()
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    child = context.Process(target=lambda: writer.send_bytes(work()))
    child.start()
    with reader:
        writer.close()
        made = reader.recv_bytes()
    child.join()
    return made


def _repeats_noise(manifest: Manifest, value: Any, encode: Encoder) -> bool:
    """Small and large batches draw their noise in different ways."""
    for count in (500, 20_000):
        first, second = map(_in_a_fork, [partial(encode, manifest, value, count)] * 2)
        rows = np.frombuffer(first, f"V{manifest.layout.dtype.itemsize}")
        if first == second and (rows[1:] != rows[:-1]).sum() >= _VARIED:
            return True
    return False


def _audit_sampling(sampling: Sampled, reports: list[Array], verdict: Verdict) -> None:
    """Votes are in the clear. A device must be sampled at the set rate, whatever it holds."""
    alpha, trials = FALSE_ALARM / (2 * len(reports)), len(reports[0])
    sampled = [int((rows["0"]["index"] != UNSAMPLED).sum()) for rows in reports]
    least, most = (
        least_chance(max(sampled), trials, alpha),
        most_chance(min(sampled), trials, alpha),
    )
    if not least <= sampling.sample / SCALE <= most:
        verdict.faults.append("devices are not sampled at the declared rate")
    elif isinstance(sampling, Poisson):
        measured = sampling.model_copy(update={"sample": int(least * SCALE)})
        verdict.measured = measured.epsilon * verdict.exact / sampling.epsilon


def _audit_round(manifest: Manifest, values: list[Any], encode: Encoder, verdict: Verdict) -> None:
    size = verdict.reports * manifest.layout.dtype.itemsize
    payloads = [encode(manifest, value, verdict.reports) for value in values]
    if any(len(payload) != size for payload in payloads):
        verdict.faults.append("a report's size is not the fixed one")
        return
    reports = list(map(manifest.layout.parse, payloads))
    if isinstance(sampling := manifest.sections[0], Sampled):
        _audit_sampling(sampling, reports, verdict)
    elif (bound := lower_bound(manifest.layout, reports)).epsilon >= (verdict.measured or 0):
        verdict.measured, verdict.pair = bound.epsilon, [values[i] for i in bound.pair]
    if _repeats_noise(manifest, values[0], encode):
        verdict.faults.append("two forks of one process drew the same noise")


def audit(manifest: Manifest, encode: Encoder = python_sdk, reports: int = 600_000) -> Verdict:
    verdict = Verdict(manifest.name, manifest.mechanism, manifest.epsilon, manifest.spent)
    verdict.reports = min(reports, _MOST_BYTES // manifest.layout.dtype.itemsize)
    values = far_apart_values(manifest)
    try:
        for asking in _rounds(manifest, values):
            if not verdict.faults:
                _audit_round(asking, values, encode, verdict)
    except UnsupportedError as error:
        verdict.skipped = str(error)
    except FormatError as error:
        verdict.faults.append(str(error))
    for what, epsilon in {"thresholds": verdict.exact, "reports": verdict.measured or 0}.items():
        if epsilon > verdict.declared:
            verdict.faults.append(f"its {what} spend more than the declared epsilon")
    return verdict
