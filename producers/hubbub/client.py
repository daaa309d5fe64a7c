import atexit
import json
import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any, Self

from hubbub.device import ledger, outbox
from hubbub.device.engine import Engine
from hubbub.device.folder import Folder, seconds_until, usual_folder
from hubbub.device.problems import Problems
from hubbub.device.terms import Ceilings
from hubbub.device.values import plain
from hubbub.errors import UnavailableError
from hubbub.urls import checked_url
from hubbub_sketches.errors import InputError

if TYPE_CHECKING:
    from urllib.request import BaseHandler

Shipped = str | os.PathLike[str] | Mapping[str, Any]

_RANKS = Random()  # these pick among a device's own events; a report's noise is the system's
_rank = _RANKS.random
_open_clients: set[Client] = set()


def read_shipped(manifest: Shipped) -> bytes:
    try:
        if isinstance(manifest, Mapping):
            return json.dumps(manifest).encode()
        return Path(manifest).read_bytes()
    except (OSError, TypeError) as error:
        raise InputError(f"manifest= takes what `hubbub manifest` writes: {error}") from None


class Client:
    """Randomizes one device's events, and sends one report a metric and window.

    For a file or a server that holds many people's rows, use `Producer`.

        client = Client("https://stats.example.com", state_dir=path)
        client.record("emoji", "a")

    Only bad arguments raise, and only here. `problems` counts whatever went wrong later.
    """

    def __init__(
        self,
        url: str,
        state_dir: str | os.PathLike[str] | None = None,
        *,
        manifest: Shipped | None = None,
        metrics: Iterable[str] | None = None,
        labels: Mapping[str, object] | None = None,
        enabled: bool | None = None,
        max_epsilon: float = 8,
        daily_epsilon: float = 16,
        lifetime_epsilon: float | None = None,
        trust_server: bool = False,
        strict: bool = False,
        background: bool = True,
        clock: Callable[[], float] | None = None,
        transport: BaseHandler | None = None,
    ) -> None:
        """A `manifest` that `hubbub manifest` wrote is used in place of the service's.

        The device enrols in `metrics`, or in all, as far as the ceilings allow: `max_epsilon` a
        report, `daily_epsilon` a UTC day and `lifetime_epsilon` ever. `enabled` defaults to true
        unless DO_NOT_TRACK is set. Without `background` there is no thread, and the app calls
        `tick`. `strict` raises what would be counted in `problems`, for tests. `transport` is a
        urllib handler that makes the requests in place of the usual ones.
        """
        if transport is not None and not hasattr(transport, "add_parent"):
            raise InputError("transport= takes a urllib.request.BaseHandler")
        self.problems = Problems()
        self._strict, self._clock = strict, clock or time.time
        self._ceilings = Ceilings.checked(
            max_epsilon, daily_epsilon, lifetime_epsilon, trust_server, metrics
        )
        self._engine = Engine(
            checked_url(url),
            Folder(usual_folder(url) if state_dir is None else state_dir),
            self._ceilings,
            _checked_labels(labels or {}),
            None if manifest is None else read_shipped(manifest),
            self._clock,
            self.problems,
            transport,
        )
        self._recorder, self._samples = self._engine.recorder, self._engine.recorder.current
        if enabled is None:
            enabled = os.environ.get("DO_NOT_TRACK", "").lower() in ("", "0", "false", "no")
        self._enabled = self._open = bool(enabled)  # `close` ends only the second
        self._background, self._closing = background, threading.Event()
        self._thread: threading.Thread | None = None
        if self._enabled:
            if strict:
                self._guarded(self._engine.send_due, but=UnavailableError)
            _open_clients.add(self)
            self._start()

    def record(self, metric: str, value: object = None) -> None:
        """Note an event. It never raises, waits or causes traffic."""
        try:
            if not self._open:
                if self._enabled:
                    self._complain("an event came after close()")
                return
            rank, now, sample = _rank(), self._clock(), self._samples.get(metric)
            if self._strict:
                self._check(metric, value)
            if (
                sample is None
                or not sample.start <= now < sample.stop
                or not (rank >= sample.bar or sample.would_ignore(rank, value))
            ):
                self._recorder.add(metric, rank, now, plain(value, self._complain))
        except Exception as error:
            if self._strict:
                raise
            self.problems.note(f"an event was dropped after a {type(error).__name__}")

    def _complain(self, problem: str) -> None:
        if self._strict:
            raise InputError(problem)
        self.problems.note(problem)

    def _check(self, metric: str, value: object) -> None:
        from hubbub.device.strictness import check_event

        membership = self._engine.membership
        check_event(membership.manifests(), membership.offer, metric, value)

    def tick(self) -> None:
        """Save the samples, and send what is due. The background thread does so every 2 seconds."""
        if self._open:
            self._guarded(self._engine.save)
            self._guarded(self._engine.send_due)

    def flush(self, timeout: float = 10) -> bool:
        """End the open windows early and send now, for tests and one-shot jobs.

        Later events in those windows go unreported. Returns whether everything was delivered;
        what may yet be is kept for later.
        """
        return not self._enabled or bool(self._guarded(lambda: self._flush(timeout)))

    def _flush(self, timeout: float) -> bool:
        """In a thread, since only that can be left behind by a call that does not return."""
        called, deadline = self._clock(), time.monotonic() + timeout
        outcome: bool | Exception = False

        def work() -> None:
            nonlocal outcome
            try:
                outcome = self._engine.flush(called, deadline)
            except Exception as error:
                outcome = error

        worker = threading.Thread(target=work, name="hubbub-flush", daemon=True)
        try:
            worker.start()
        except RuntimeError:  # the interpreter is exiting, and starts no more threads
            work()
        else:
            worker.join(seconds_until(deadline))
        if isinstance(outcome, Exception):
            raise outcome
        if not outcome:
            raise UnavailableError(f"flush() could not deliver within {timeout:g} seconds")
        return True

    def close(self, timeout: float = 2) -> None:
        """Save the samples, and give an upload under way until `timeout`. Runs at exit too."""
        if not self._open:
            return
        deadline = time.monotonic() + timeout
        self._stop()
        self._guarded(lambda: self._engine.save(ending=True, patience=seconds_until(deadline)))
        if self._thread and self._thread.is_alive():
            self._thread.join(seconds_until(deadline))

    def _stop(self) -> None:
        self._open = False
        _open_clients.discard(self)
        self._closing.set()

    def opt_out(self, metric: str | None = None) -> bool:
        """Stop for good, in every process, and delete all that has not left. Spending is kept.

        With `metric`, only that one stops. Returns whether the choice was stored. If it was not,
        this client stops altogether.
        """
        stored = self._guarded(lambda: self._engine.switch(metric or ledger.EVERYTHING, off=True))
        if not stored:
            self._enabled = False
            self._stop()
        return bool(stored)

    def opt_in(self, metric: str | None = None) -> bool:
        """Undo `opt_out`."""
        return bool(self._guarded(lambda: self._engine.switch(metric or ledger.EVERYTHING, False)))

    def opted_out(self, metric: str | None = None) -> bool:
        return bool({metric, ledger.EVERYTHING} & (self._read(ledger.switched_off) or set()))

    def history(self) -> list[outbox.Report]:
        """The newest reports, in order: their exact bytes, their cost, and whether they left."""
        return self._read(outbox.history) or []

    def spent(self) -> dict[str, ledger.Spending]:
        """By metric, over the device's whole life."""
        return self._read(ledger.spending) or {}

    @property
    def skipped(self) -> dict[str, str]:
        """The metrics that the device takes no part in, with the reason for each."""
        offer = self._recorder.offer
        return {**(offer.skipped if offer else {}), **self._engine.overspent}

    def _read(self, query: Callable[..., Any]) -> Any:
        return self._guarded(lambda: self._engine.folder.read(query))

    def _guarded(self, step: Callable[[], Any], but: Any = ()) -> Any:
        """A strict client raises all errors `but` those, unless this is its own thread."""
        try:
            return step()
        except Exception as error:
            ours = threading.current_thread() is self._thread
            if self._strict and not ours and not isinstance(error, but):
                raise
            self.problems.log(error)
            return None

    def _start(self) -> None:
        if self._background:
            self._thread = threading.Thread(target=self._run, name="hubbub", daemon=True)
            self._guarded(self._thread.start)

    def _run(self) -> None:
        self._guarded(self._engine.send_due)
        while not self._closing.wait(self._engine.schedule.pace):
            self.tick()

    def _forked(self) -> None:
        self._closing = threading.Event()
        self._engine.forked()
        self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _checked_labels(labels: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(labels, Mapping) or not all(
        value is None or isinstance(value, str | int | float) for value in labels.values()
    ):
        raise InputError("labels= takes one value for each name, as in {'platform': 'ios'}")
    return dict(labels)


def _close_all() -> None:
    for client in list(_open_clients):
        client.close()


def _after_fork() -> None:
    _RANKS.seed()
    for client in _open_clients:
        client._forked()


atexit.register(_close_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
