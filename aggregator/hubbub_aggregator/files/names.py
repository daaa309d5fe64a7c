"""Finds a column by a name that may differ in case and spacing."""

import re
import unicodedata
from collections.abc import Sequence

from hubbub_sketches.errors import InputError


def _loosely(name: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def places_of(wanted: str, names: Sequence[str]) -> list[int]:
    exact = [i for i, name in enumerate(names) if name == wanted]
    return exact or [i for i, name in enumerate(names) if _loosely(name) == _loosely(wanted)]


def place_of(wanted: str, names: Sequence[str]) -> int:
    places = places_of(wanted, names)
    if not places:
        raise InputError(f"there is no column {wanted!r}; {_listing(names)}")
    if len(places) > 1:
        raise InputError(f"{len(places)} columns are called {wanted!r}; rename all but one")
    return places[0]


def _listing(names: Sequence[str]) -> str:
    return f"the columns are {', '.join(f'{name!r:.40}' for name in names[:40])}"


def no_column_chosen(names: Sequence[str], more: str = "") -> InputError:
    return InputError(f"choose a column with --column{more}; {_listing(names)}")
