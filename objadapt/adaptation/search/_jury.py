"""All that a search measures: what it seeks, and what its limits and `scoring` add."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from sklearn.metrics import check_scoring, get_scorer_names

from objadapt.adaptation.search._judges import Judge, ScorerJudge, kind_of_judge
from objadapt.adaptation.search._plan import Plan
from objadapt.metrics.by_name import find_measure

Wanted: TypeAlias = dict[str, tuple[type[Judge], Any]]  # by name; the first decides the duels

_UNNAMED = "score"


def wanted_judges(prefer: Any, scoring: Any, limits: Any, estimator: Any) -> Wanted:
    """Check the search's arguments of these names, before any work is done."""
    if prefer is not None and scoring is not None:
        raise ValueError("prefer and scoring both say what is better; give only one")
    wanted: Wanted = {}
    if prefer is not None:
        wanted[prefer if isinstance(prefer, str) else _UNNAMED] = kind_of_judge(prefer), prefer
    elif isinstance(scoring, list | tuple | set | dict):
        check_scoring(estimator, scoring)
        for name in sorted(scoring) if isinstance(scoring, set) else scoring:
            scorer = scoring[name] if isinstance(scoring, dict) else name
            wanted[name] = ScorerJudge, check_scoring(estimator, scorer)
    else:
        name = scoring if isinstance(scoring, str) else _UNNAMED
        wanted[name] = ScorerJudge, check_scoring(estimator, scoring)
    for name in limits if isinstance(limits, Mapping) else ():  # the tuner checks the rest
        if name in wanted and wanted[name][0] is not Judge:
            continue
        if find_measure(name):
            wanted[name] = kind_of_judge(name), name
        elif name in get_scorer_names():
            wanted[name] = ScorerJudge, check_scoring(estimator, name)
        else:
            raise ValueError(
                f"limits names the unknown measure {name!r}; give a name in a list or dict of "
                "scoring, one that prefer takes, or one of scikit-learn's scorers"
            )
    return wanted


class Jury:
    """The judges of a search, by name. The first decides the duels.

    Attributes
    ----------
    name : str
        The first judge's.
    direction : {"minimize", "maximize"} or None
        What is sought of its number. None if it only compares.
    """

    def __init__(self, wanted: Wanted, plan: Plan) -> None:
        self.judges = {name: kind(given, plan) for name, (kind, given) in wanted.items()}
        self.name, first = next(iter(self.judges.items()))
        self.direction = {True: "maximize", False: "minimize", None: None}[first.greater_is_better]
        self.compare = first.compare

    def evaluate(self, models: Sequence[Any]) -> tuple[Any, dict[str, float]]:
        """Return what `compare` takes, and the numbers, given an arm's model for each fold."""
        found = {name: judge.evaluate(models) for name, judge in self.judges.items()}
        if isinstance(several := found[self.name], dict):  # from one function
            found = several | found | {self.name: next(iter(several.values()))}
        return found[self.name], {k: float(v) for k, v in found.items() if isinstance(v, float)}
