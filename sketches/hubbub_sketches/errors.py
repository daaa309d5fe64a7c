class HubbubError(Exception):
    """Any error whose message is written for the person using Hubbub."""


class DefinitionError(HubbubError, ValueError):
    """A metric's definition has a mistake."""


class InputError(HubbubError, ValueError):
    """Values were given in a form that cannot be counted."""


class QueryError(HubbubError, ValueError):
    """The metric cannot answer this question."""


class FormatError(HubbubError, ValueError):
    """Bytes or JSON that no release of Hubbub would have written."""


class NewerFormatError(HubbubError):
    """Written by a newer release. Not a FormatError, since it must never be discarded."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what} comes from a newer release of Hubbub; upgrade to read it")
