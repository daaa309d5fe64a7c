"""Clients on a clock that the test moves."""

import time

from hubbub import Client
from hubbub_sketches.durations import DAY
from hubbub_sketches.parsing import parse_manifest
from hubbub_sketches.wire import parse_upload

HOUR = 3600
NOWHERE = "http://127.0.0.1:9"


class Clock:
    """Starts some days ago, so that the service still takes the windows that follow."""

    def __init__(self, days_ago=5):
        self.now = (time.time() // DAY - days_ago) * DAY + 10 * HOUR

    def __call__(self):
        return self.now

    @property
    def day(self):
        return int(self.now // DAY) * DAY


def device(url, folder, clock, **options):
    """It does nothing but when the test calls `tick`."""
    return Client(url, folder, clock=clock, background=False, **options)


def windows_of(uploads):
    """For each distinct upload, the windows of its entries."""
    return [[slot.window for slot in parse_upload(body).entries] for body in dict.fromkeys(uploads)]


def told(manifest, report):
    """The value in a report of GRR at an epsilon so high that it never lies."""
    values = parse_manifest(manifest["metrics"][report.metric]).values
    return [*values, "other", None][int.from_bytes(report.payload, "little")]
