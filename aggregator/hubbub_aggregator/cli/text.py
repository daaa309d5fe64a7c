import re

_ACTIVE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Escapes what a terminal would act on, or would reorder the rest of the line for."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text)


def inert(text: str) -> str:
    """Also keeps a spreadsheet from running the text as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
