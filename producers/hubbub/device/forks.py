"""Locks that a fork waits for, so that no child inherits half of a transaction or of an import."""

import os
import threading

COMPUTING, STORING = threading.RLock(), threading.RLock()  # taken in this order


def _hold() -> None:
    COMPUTING.acquire()
    STORING.acquire()


def _release() -> None:
    STORING.release()
    COMPUTING.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_hold, after_in_parent=_release, after_in_child=_release)
