"""How `fit` and `demo` show their result: as text, and as a picture."""

from pathlib import Path
from typing import Any

from objadapt._utils.atomic import replacing
from objadapt.cli._measures import better
from objadapt.cli._output import note, print_table, printable

_KINDS = {"labels": "yes/no", "classes": "class", "numbers": "numeric"}


def print_report(report: dict[str, Any]) -> None:
    """Print what was learned, and the test measures beside those of the untuned model."""
    count = len(report["targets"])
    targets = f"{count:,} {_KINDS[report['kind']]} target{'s' * (count != 1)}"
    print(
        f"Data:  {printable(report['data'])}: {report['rows']:,} rows, "
        f"{report['features']:,} features, {targets}"
    )
    if "weights" in report:
        print(
            f"Model: {report['model']}, the ranker for labels and classes; its loss weights come "
            f"from {report['duels']} duels judged by {report['prefer']}\n"
        )
        defaults = report["default_weights"]
        rows = [(name, value, defaults[name]) for name, value in report["weights"].items()]
        print_table(("weight", "learned", "default"), rows, spec=".3g")
    else:
        print(f"Model: {report['model']}, the multi-task model, with {report['tasks']:,} task(s)")
        print(f"Cross-validation chose alpha {report['alpha']:.3g} and: {report['coupling']}")
    print(
        f"\nTrained on {report['train_rows']:,} rows; measured on the other {report['test_rows']:,}:"
    )
    test = report["test"]
    print_table(
        ("measure", *test, "better is"),
        [
            (name, *(column.get(name) for column in test.values()), better(name))
            for name in sorted(test["learned"], key=lambda name: name != report.get("prefer"))
        ],
        spec=".4f",
    )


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

    def draw(self, model: Any) -> None:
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
            self._figure.set_size_inches(12, 5)
            left, right = self._figure.subplots(1, 2)
            plot.path(model, left)
            plot.coupling(model, right, cluster=True)
        with replacing(self._path) as file:
            self._figure.savefig(file, format=self._format, dpi=120)
        note(f"drew {self._path}")
