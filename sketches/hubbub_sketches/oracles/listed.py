"""The registry of oracles over numbered items, any of which `Hashed` can wrap."""

from typing import Annotated

from pydantic import Field

from hubbub_sketches.oracles.block_hadamard import BlockHadamard
from hubbub_sketches.oracles.grr import RandomizedResponse
from hubbub_sketches.oracles.hadamard import Hadamard
from hubbub_sketches.oracles.optimized_unary import OptimizedUnary
from hubbub_sketches.oracles.projective import Projective
from hubbub_sketches.oracles.rulers import Rulers
from hubbub_sketches.oracles.subset import Subset
from hubbub_sketches.oracles.unary import Unary

AnyListedOracle = Annotated[
    RandomizedResponse
    | Projective
    | Rulers
    | Subset
    | Unary
    | OptimizedUnary
    | Hadamard
    | BlockHadamard,
    Field(discriminator="oracle"),
]
