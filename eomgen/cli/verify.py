"""Check a model's equations against each other and against physical laws.

The exit status is 1 unless they pass.
"""

import argparse

import eomgen as eg
from eomgen.cli.source import add_backend, add_model, load_model


def arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add = parser.add_argument
    add("--states", type=int, default=4, metavar="N", help="random states to try (default: 4)")
    add("--seed", type=int, default=0, metavar="N", help="of those states (default: 0)")
    add_backend(parser)


def run(options: argparse.Namespace) -> int:
    model = load_model(options)
    result = eg.verify(model, states=options.states, seed=options.seed, backend=options.backend)
    print(result)
    return 0 if result.ok else 1
