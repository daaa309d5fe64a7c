"""A `cached_property` for what is slow to work out."""

from contextlib import nullcontext
from functools import cached_property
from typing import TypeVar

T = TypeVar("T")


class lazy(cached_property[T]):
    """Python 3.11 has one lock for all instances, so a slow decode would hold up every other."""

    def __set_name__(self, owner: type, name: str) -> None:
        super().__set_name__(owner, name)
        self.lock = nullcontext()
