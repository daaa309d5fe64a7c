"""Writes the metrics file's definitions to the catalog."""

import logging
from collections.abc import Mapping

from hubbub.catalog import Catalog, Listing
from hubbub_sketches.definition import Definition
from hubbub_sketches.parsing import resolve

logger = logging.getLogger(__name__)


def register(catalog: Catalog, definitions: Mapping[str, Definition]) -> None:
    """A definition met before keeps its manifest, whatever this release would choose for it."""
    manifests = {}
    listings = {name: known._replace(offered=False) for name, known in catalog.listings.items()}
    for name, definition in definitions.items():
        prefix = f"manifest/{name}/{definition.digest(name)}/"
        if stored := catalog.under(prefix):
            fingerprint = stored[0].removeprefix(prefix)
        else:
            manifest = resolve(name, definition)
            fingerprint = manifest.fingerprint
            manifests[prefix + fingerprint] = manifest.to_json()
            logger.info("metric %s has a new version, %s", name, fingerprint)
        listings[name] = Listing(fingerprint, definition.settings, offered=True)
    if manifests:
        catalog.put(manifests)  # durable before any listing points at them
    changed = {
        f"metric/{name}": listing._asdict() | {"settings": listing.settings.model_dump()}
        for name, listing in listings.items()
        if listing != catalog.listings.get(name)
    }
    if changed:
        catalog.put(changed)
