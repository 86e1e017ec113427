"""How `fit` and `demo` show their result: as text, and as a picture."""

import copy
from pathlib import Path
from typing import Any

import numpy as np

from objadapt._utils.atomic import replacing
from objadapt._utils.text import printable
from objadapt.cli._output import note, print_table
from objadapt.tabular.plan import counted
from objadapt.tabular.targets import better

_KINDS = {"labels": "label", "classes": "class target", "numbers": "numeric target"}


def print_report(report: dict[str, Any]) -> None:
    """Print what was learned, and the test measures beside those of the untuned model."""
    sizes = (
        counted(report["rows"], "row"),
        counted(report["features"], "feature"),
        counted(len(report["targets"]), _KINDS[report["kind"]]),
    )
    print(f"Data:  {printable(report['data'])}: {', '.join(sizes)}")
    if "weights" in report:
        print(
            f"Model: {report['model']}, a ranker, after {counted(report['duels'], 'duel')} "
            f"judged by {report['prefer']}\n"
        )
        defaults = report["default_weights"]
        weights = [(name, value, defaults[name]) for name, value in report["weights"].items()]
        print_table(("weight", "learned", "default"), weights, spec=".3g")
    elif "tasks" in report:
        tasks = counted(report["tasks"], "task")
        print(f"Model: {report['model']}, the multi-task model, with {tasks}")
        print(f"Chosen by cross-validation: {report['coupling']}, alpha {report['alpha']:.3g}")
    else:
        print(f"Model: {report['model']}, boosted trees")
    train, held_out, test = report["train_rows"], report["test_rows"], report["test"]
    print(f"\nTrained on {train:,} rows; measured on the other {held_out:,}:")
    names = sorted(test["learned"], key=lambda name: name != report.get("prefer"))
    rows = [(name, *(each.get(name) for each in test.values()), better(name)) for name in names]
    print_table(("measure", *test, "better is"), rows, spec=".4f")


class Picture:
    """The file for ``--plot``. Making one checks its format, before any training."""

    def __init__(self, path: str) -> None:
        self._path, self._format = path, Path(path).suffix[1:].lower() or "png"
        try:
            from matplotlib.figure import Figure
        except ImportError:
            self._figure = None
            return
        self._figure = Figure(layout="constrained")  # without pyplot, so no window can open
        if self._format not in self._figure.canvas.get_supported_filetypes():
            raise ValueError(f"--plot cannot write .{self._format}; end it in .png, .svg or .pdf")

    def draw(self, model: Any, target_names: list[str]) -> None:
        """Draw a search's duels, or a multi-task model's validation errors and similarities."""
        from objadapt import plot

        if self._figure is None:
            note(f"{self._path} was not drawn: it needs matplotlib; run `pip install matplotlib`")
            return
        if hasattr(model, "tuner_"):
            plot.weights(model, self._figure.subplots())
        elif len(model.tasks_) == 1:
            plot.path(model, self._figure.subplots())
        else:
            if len(target_names) > 1:  # the model knows the targets by their numbers
                model = copy.copy(model)
                model.tasks_ = np.array(target_names)
            self._figure.set_size_inches(12, 5)
            left, right = self._figure.subplots(1, 2)
            plot.path(model, left)
            plot.coupling(model, right, cluster=True)
        with replacing(self._path) as file:
            self._figure.savefig(file, format=self._format, dpi=120)
        note(f"drew {self._path}")
