"""How `fit` and `demo` show their result: as text, and as a picture."""

import copy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from objadapt._utils.atomic import replacing
from objadapt._utils.text import printable
from objadapt.cli._output import note, print_table
from objadapt.datasets.options import KINDS
from objadapt.datasets.words import counted, listed
from objadapt.tabular.targets import better

_KINDS = {"labels": "label", "classes": "class target", "numbers": "numeric target"}
_MOST_BARS, _MOST_TASKS = 20, 2000


def print_report(report: dict[str, Any]) -> None:
    """Print what was learned, and the test measures beside those of its rivals."""
    sizes = (
        counted(report["rows"], "row"),
        counted(report["all_features"], "feature"),
        counted(len(report["outputs"]), _KINDS[report["kind"]]),
    )
    print(f"Data:  {printable(report['data'])}: {', '.join(sizes)}")
    _print_columns(report["columns"])
    is_mix = bool(report["elements"])
    if is_mix:
        print("Mix:   " + ", ".join(f"{name} {share:.0%}" for name, share in report["mix"].items()))
    title, is_whole = "Linear" if is_mix else "Model", report["features"] == report["all_features"]
    if not is_whole:  # these details, and its rivals, are of a model that lacks some columns
        report = report | {"test": {"learned": report["test"]["learned"]}}
        title = "Linear, without text and dates"
    if "weights" in report:
        print(
            f"{title}: {report['model']}, a ranker, after {counted(report['duels'], 'duel')} "
            f"judged by {report['prefer']}\n"
        )
        defaults = report["default_weights"]
        weights = [(name, value, defaults[name]) for name, value in report["weights"].items()]
        print_table(("weight", "learned", "default"), weights, spec=".3g")
    elif "tasks" in report:
        tasks = counted(report["tasks"], "task")
        print(f"{title}: {report['model']}, the multi-task model, with {tasks}")
        print(f"Chosen from the data: {report['coupling']}, alpha {report['alpha']:.3g}")
    else:
        print(f"Model: {report['model']}, boosted trees")
    train, held_out, test = report["train_rows"], report["test_rows"], report["test"]
    print(f"\nTrained on {train:,} rows; measured on the other {held_out:,}:")
    test = (
        test
        | (report["elements"] if len(report["elements"]) > 1 else {})
        | {"mean": report["mean"]}
    )
    names = sorted(test["learned"], key=lambda name: name != report["measure"])
    rows = [(name, *(each.get(name) for each in test.values()), better(name)) for name in names]
    print_table(("measure", *test, "better is"), rows, spec=".4f")
    _print_verdicts(report, test)


def _print_columns(kinds: dict[str, str]) -> None:
    for kind in KINDS:
        if names := [name for name, own in kinds.items() if own == kind]:
            print(f"  {kind:8}  {printable(listed(names))}")


def _print_verdicts(report: dict[str, Any], test: dict[str, dict[str, float]]) -> None:
    """Say which differences in the main measure are beyond twice their standard error."""
    judge, sign = report["measure"], 1 if better(report["measure"]) == "higher" else -1

    def verdict(first: float, second: float, noise: float, words: tuple[str, ...]) -> str:
        gain = sign * (first - second)
        word = words[2] if abs(gain) <= 2 * noise else words[gain < 0]
        return f"{word} ({gain:+.4f} ± {2 * noise:.4f})"

    known = [name for name in test if report["noise"].get(name) and judge in test[name]]
    if known and judge in test["learned"]:
        print(f"\nGain in {judge}, with twice its standard error:")
        for name in known:
            pair = test["learned"][judge], test[name][judge]
            words = ("better", "worse", "within the noise")
            print(f"  over {name}: {verdict(*pair, report['noise'][name], words)}")
    if None not in (sharing := report.get("sharing", {"noise": None})).values():
        words = ("helped", "hurt", "made no clear difference")
        found = verdict(sharing["coupled"], sharing["independent"], sharing["noise"], words)
        print(f"Sharing between the tasks of the linear model {found}")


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

    def draw(self, model: Any, report: dict[str, Any], target_names: list[str]) -> None:
        """Draw which columns matter, and the linear model's duels, or its errors and tasks."""
        from objadapt import plot

        if self._figure is None:
            note(f"{self._path} was not drawn: it needs matplotlib; run `pip install matplotlib`")
            return
        panels: list[Any] = []
        if found := report.get("importances"):
            panels.append(partial(_draw_importances, found, report["measure"]))
        if hasattr(model, "tuner_"):
            panels.append(partial(plot.weights, model))
        elif hasattr(model, "cv_errors_"):
            panels.append(partial(plot.path, model))
            if len(target_names) > 1:  # the model knows the targets by their numbers
                model = copy.copy(model)
                model.tasks_ = np.array(target_names)
            if 1 < len(model.tasks_) <= _MOST_TASKS:
                panels.append(partial(plot.coupling, model, cluster=True))
        if not panels:
            note(f"{self._path} was not drawn: there are too many columns to shuffle each")
            return
        self._figure.set_size_inches(6 * len(panels), 5)
        for i, panel in enumerate(panels, start=1):
            panel(self._figure.add_subplot(1, len(panels), i))
        with replacing(self._path) as file:
            self._figure.savefig(file, format=self._format, dpi=120)
        note(f"drew {self._path}")


def _draw_importances(found: dict[str, float], measure: str, ax: Any) -> None:
    names = list(found)[:_MOST_BARS][::-1]
    ax.barh(range(len(names)), [found[name] for name in names])
    ax.set_yticks(range(len(names)), [printable(name)[:30] for name in names], parse_math=False)
    ax.set(title="Which columns matter", xlabel=f"loss in held-out {measure} when shuffled")
