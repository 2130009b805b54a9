"""How much to draw and from which seed: the settings that every method shares."""

import os
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ab_pymc import arguments

DRAWS = 2500
CHAINS = 4
MAX_DRAWS = 100_000_000
MAX_CHAINS = 1000


@dataclass(frozen=True)
class Sampling:
    """Validated settings of one run, which makes ``draws * chains`` draws in all."""

    draws: int
    chains: int
    seed: int
    progressbar: bool
    # Only for MCMC, and None unless the user gave them: each model has defaults that suit it.
    tune: int | None = None
    target_accept: float | None = None

    @classmethod
    def of(
        cls,
        draws: int,
        chains: int,
        random_seed: arguments.Seed,
        progressbar: bool,
        tune: int | None = None,
        target_accept: float | None = None,
    ) -> Self:
        """Validate the arguments that the public sampling functions share."""
        if tune is not None:
            tune = arguments.whole_number("tune", tune, at_least=1, at_most=MAX_DRAWS)
        if target_accept is not None:
            target_accept = arguments.number("target_accept", target_accept, above=0, below=1)
        chains = arguments.whole_number("chains", chains, at_least=1, at_most=MAX_CHAINS)
        return cls(
            draws=arguments.whole_number("draws", draws, at_least=1, at_most=MAX_DRAWS // chains),
            chains=chains,
            seed=arguments.seed(random_seed),
            progressbar=arguments.flag("progressbar", progressbar),
            tune=tune,
            target_accept=target_accept,
        )

    @property
    def total(self) -> int:
        return self.draws * self.chains

    def rng(self, *purpose: str | int) -> np.random.Generator:
        """A generator for one purpose, independent of the generator for any other."""
        key = [int.from_bytes(part.encode()) if isinstance(part, str) else part for part in purpose]
        return np.random.Generator(
            np.random.SFC64(np.random.SeedSequence(self.seed, spawn_key=key))
        )

    def branch(self, *purpose: str | int) -> Self:
        """The same settings for a run that must be independent of this one."""
        return replace(self, seed=int(self.rng(*purpose).integers(2**63)))


def available_cores() -> int:
    """The cores that this process may use, which a container can set below the machine's."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
