"""Add what is new to the two snapshots: ``python tests/contract/snapshots.py``.

It removes no line, and records no change that breaks a program or a file.
"""

import sys
from pathlib import Path

COMMAND = "python tests/contract/snapshots.py"


def read(path):
    return set(path.read_text().splitlines())


def check(breaks, new):
    """Fail a test, and say what to do."""
    assert not breaks, "\n".join(["", *breaks])
    assert not new, "\n".join([f"if these are meant to stay for good, run {COMMAND}", *sorted(new)])


def add(path, compare, today):
    recorded = read(path)
    breaks, new = compare(recorded, today)
    path.write_text("".join(f"{line}\n" for line in sorted(recorded | new)), newline="\n")
    print(f"{path.name}: {len(new)} lines added", *breaks, sep="\n")
    return not breaks


if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parents[1])
    from contract import public_names
    from persistence import state_keys
    from persistence.variants import PICKLED

    objects = [build() for build in PICKLED.values()]
    names_kept = add(public_names.SNAPSHOT, public_names.compare, public_names.facts())
    keys_kept = add(state_keys.SNAPSHOT, state_keys.compare, objects)
    sys.exit(not (names_kept and keys_kept))
