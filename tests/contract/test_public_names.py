"""No public name, parameter or flag is lost."""

import pytest
from contract import public_names, snapshots


def test_the_public_names_are_those_of_the_snapshot():
    recorded = snapshots.read(public_names.SNAPSHOT)
    snapshots.check(*public_names.compare(recorded, public_names.facts()))


@pytest.mark.parametrize(
    ("today", "n_breaks"),
    [
        ({"f", "f x at 0", "f y="}, 0),
        ({"f", "f x at 0", "g", "g x required"}, 0),
        ({"f", "f x at 1"}, 1),
        ({"f", "f x at 0", "f y required"}, 1),
    ],
)
def test_what_counts_as_a_break(today, n_breaks):
    assert len(public_names.compare({"f", "f x at 0", "f x required"}, today)[0]) == n_breaks
