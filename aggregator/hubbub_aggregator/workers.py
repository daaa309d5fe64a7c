"""Background loops that outlive their errors, and say so to the readiness check."""

import logging
import threading
from collections.abc import Callable

from hubbub_sketches.errors import HubbubError

logger = logging.getLogger(__name__)


class Worker:
    def __init__(self, name: str, step: Callable[[], object], pause: float) -> None:
        self.name, self._step, self._pause = name, step, pause
        self.failing = False
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def _run(self) -> None:
        last_failure = ""
        while not self._stopping.is_set():
            try:
                self._step()
            except Exception as error:
                if str(error) != last_failure or not self.failing:
                    logger.error(
                        "%s: %s", self.name, error, exc_info=not isinstance(error, HubbubError)
                    )
                self.failing, last_failure = True, str(error)
            else:
                if self.failing:
                    logger.info("%s works again", self.name)
                self.failing = False
            self._stopping.wait(0.5 if self.failing else self._pause)

    def stop(self) -> None:
        self._stopping.set()

    def close(self) -> None:
        self.stop()
        self._thread.join(timeout=15)
