"""One LIMO fit, with its thresholds, beside one fit of each fast linear peer."""

from functools import partial

import pytest
from label_peers import liblinear_grid, precision_on, ridge_path

from objadapt import LIMO
from objadapt.experiments.protocol import load_set, split_rows


@pytest.mark.parametrize("name", ["bibtex", "emotions"])
def test_fit(turns, data_dir, name):
    split = split_rows(*load_set(name, data_dir), 0)
    peers = {
        "one ridge solve": partial(ridge_path, split, [3]),
        "dual liblinear, one C": partial(liblinear_grid, split, [0.3]),
    }

    def ours():
        return LIMO(random_state=0).fit(split.X_train, split.Y_train).decision_function

    turns(f"One LIMO fit on {name}", ours, peers, note=precision_on(split))
