"""A set in one cell: a list, the text of a JSON array, or members with a separator between."""

from typing import Any

from hubbub_aggregator.files.json_lines import parsed
from hubbub_sketches.columns import Coded
from hubbub_sketches.errors import InputError


def _members(cell: Any, separator: str | None) -> Any:
    if not isinstance(cell, str):
        return cell if isinstance(cell, list) else [cell]
    if (text := cell.strip()).startswith("["):
        if isinstance(members := parsed(text), list):
            return members
        if text.startswith("['") and text.endswith("']"):  # how pandas writes a list to CSV
            raise InputError(
                f"{cell!r:.60} is a Python list; write it as JSON, with double quotes, or join "
                "its members and give --separator"
            )
    return cell.split(separator) if separator else [cell]


def sets_in(column: Coded, separator: str | None) -> Coded:
    return Coded([_members(cell, separator) for cell in column.values], column.codes)
