"""What went wrong, counted. It stays on the device, since it can show what was recorded."""

import logging
from collections import Counter

from hubbub.errors import HubbubError, RefusedError, UnavailableError
from hubbub_sketches.errors import FormatError

logger = logging.getLogger("hubbub.client")

_MOST_PROBLEMS = 64


def one_line(text: object, longest: int = 400) -> str:
    """The service's words, made fit for a log or a terminal."""
    return "".join(c if c.isprintable() else "?" for c in str(text)[:longest])


class Problems(Counter[str]):
    def note(self, problem: str) -> None:
        if problem in self or len(self) < _MOST_PROBLEMS:
            self[problem] += 1

    def log(self, error: Exception) -> None:
        """Each is logged once. Trouble with the service is nothing to warn the app's user of."""
        # Another exception's message might hold a recorded value.
        problem = one_line(error) if isinstance(error, HubbubError) else repr(type(error))
        self.note(problem)
        if self[problem] == 1:
            remote = isinstance(error, UnavailableError | RefusedError | FormatError)
            logger.log(logging.INFO if remote else logging.WARNING, "Hubbub: %s", problem)
