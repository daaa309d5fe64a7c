"""The checked manifest, cached so that a start with nothing due needs no NumPy and no network."""

import json
from typing import Any

from hubbub.device.folder import Sql
from hubbub.device.terms import Offer, Terms

_MOST_KEPT = 4  # for apps of different settings or ages that share a folder


def _parsed(text: str) -> Offer:
    enrolled, *rest = json.loads(text)
    return Offer({name: Terms(*terms) for name, terms in enrolled.items()}, *rest)


def read(sql: Sql, settings: str) -> Offer | None:
    row = sql.execute("SELECT offer FROM offers WHERE settings = ?", (settings,)).fetchone()
    return _parsed(row[0]) if row else None


def read_all(sql: Sql) -> list[Offer]:
    return [_parsed(text) for (text,) in sql.execute("SELECT offer FROM offers")]


def manifests(sql: Sql, settings: str) -> dict[str, Any]:
    """Of the enrolled metrics, as JSON."""
    (text,) = sql.execute("SELECT document FROM offers WHERE settings = ?", (settings,)).fetchone()
    return dict(json.loads(text))


def write(sql: Sql, settings: str, offer: Offer, enrolled: dict[str, Any]) -> None:
    row = settings, json.dumps(offer), json.dumps(enrolled)
    sql.execute("REPLACE INTO offers VALUES (?, ?, ?)", row)
    newest = f"SELECT rowid FROM offers ORDER BY rowid DESC LIMIT {_MOST_KEPT}"
    sql.execute(f"DELETE FROM offers WHERE rowid NOT IN ({newest})")
