"""Frequency oracles, and the mechanism names that choose them."""

from typing import Annotated

from pydantic import Field

from hubbub_sketches.oracles.auto import Auto
from hubbub_sketches.oracles.base import Mechanism
from hubbub_sketches.oracles.classic import Cms, Grr, Hcms, Hr, Olh, Oue, Ss
from hubbub_sketches.oracles.hashed import Hashed
from hubbub_sketches.oracles.listed import AnyListedOracle
from hubbub_sketches.oracles.rappor import Rappor, RapporMechanism

AnyOracle = Annotated[AnyListedOracle | Hashed | Rappor, Field(discriminator="oracle")]

MECHANISMS: dict[str, type[Mechanism]] = {
    "auto": Auto,
    "grr": Grr,
    "rappor": RapporMechanism,
    "cms": Cms,
    "hcms": Hcms,
    "oue": Oue,
    "olh": Olh,
    "ss": Ss,
    "hr": Hr,
    "hr1": Hcms,  # one-bit Hadamard response is one row of HCMS
}
