"""``objadapt demo``: the main job on generated data."""

from argparse import Namespace
from typing import Any

from objadapt.cli._fit import add_training_options, train
from objadapt.cli._options import add_address

_DOCUMENTS, _WORDS, _TOPICS = 2000, 600, 20


def add_parser(subparsers: Any) -> None:
    """Add the command."""
    parser = subparsers.add_parser(
        "demo",
        help="learn loss weights on built-in data",
        description="Do what `fit` does, on generated documents that each have a few topics.",
    )
    add_training_options(parser)
    add = parser.add_argument_group("in a browser").add_argument
    add("--serve", action="store_true", help="judge denoised pictures by eye, in place of all this")
    add_address(add)
    parser.set_defaults(run=run, data=None, targets=None, id=None, task=None, ignore=[])


def run(args: Namespace) -> None:
    """Generate the data, then train and report."""
    if args.serve:
        from objadapt.cli import _demo_page

        return _demo_page.run(args)
    train(documents, args)
    if not args.json:
        print("\nFor a file of your own: objadapt fit DATA.csv --targets NAME,NAME --out MODEL")


def documents() -> Any:
    """Return a table of word counts and topics. Some topics are rare, and they share words."""
    import numpy as np
    from scipy import sparse

    from objadapt.datasets.table import Table

    rng = np.random.default_rng(0)
    topics = rng.random((_DOCUMENTS, _TOPICS)) < 0.45 / np.arange(1, _TOPICS + 1) ** 0.7
    vocabularies = rng.dirichlet(np.full(_WORDS, 0.1), _TOPICS)
    filler = rng.dirichlet(np.ones(_WORDS))
    emphasis = topics * rng.exponential(size=topics.shape)
    counts = rng.poisson(8 * emphasis @ vocabularies + 40 * filler)
    names = [f"word{j}" for j in range(_WORDS)] + [f"topic{j}" for j in range(_TOPICS)]
    values = sparse.csr_array(np.hstack([counts, topics]), dtype=float)
    return Table("generated documents", names, values, targets=-_TOPICS)
