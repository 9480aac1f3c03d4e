"""The kinds of random generator, and how to read and set their states."""

import random
from typing import Any

import numpy as np

SAMPLERS: Any = (random.Random, np.random.RandomState, np.random.Generator)
GENERATORS = (*SAMPLERS, np.random.BitGenerator)
SOURCES = (*GENERATORS, np.random.SeedSequence)  # the last counts what it has spawned


def is_numpys(thing: Any) -> bool:
    return type(thing) in (np.random.Generator, np.random.RandomState)


def has_state(thing: Any) -> bool:
    kind = type(thing)  # unlike isinstance, this runs none of the user's code
    return issubclass(kind, SOURCES) and not issubclass(kind, random.SystemRandom)


def seeds_of(thing: Any) -> list[Any]:
    """The sequence, if any, from which `thing.spawn` takes the seeds of new generators."""
    bits = thing.bit_generator if isinstance(thing, np.random.Generator) else thing
    seeds = bits.seed_seq if isinstance(bits, np.random.BitGenerator) else None
    return [seeds] if isinstance(seeds, np.random.SeedSequence) else []


def state_of(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return getattr(generator, "bit_generator", generator).state


def set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, random.Random):
        generator.setstate(state)
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    elif isinstance(generator, np.random.SeedSequence):
        np.random.SeedSequence.__init__(generator, **state)  # its attributes are read-only
    else:
        getattr(generator, "bit_generator", generator).state = state
