"""How the arms and the raters of a study compare."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from objadapt._utils.validation import check_choice
from objadapt.adaptation.study._goal import SIGNS
from objadapt.adaptation.study._journal import Journal
from objadapt.adaptation.study._policy import Position
from objadapt.adaptation.study._records import Arm
from objadapt.adaptation.study._tables import mean_measures, measure_columns
from objadapt.bandits import advice

_RANKING_KEYS = ("arm", "name", "value", "sd", "probability_best", "params", "measures")


def ranking(position: Position) -> list[dict[str, Any]]:
    """Return the rows of `Tuner.ranking`."""
    if not position.evidence.contenders():
        return []
    found = advice.model_of(position.advisor).ranking(position.evidence)
    means = mean_measures(position.reports)
    headings = measure_columns(position.reports, [*_RANKING_KEYS, *position.setup.domain.names])
    rows = []
    for number, *beliefs in zip(*(np.asarray(column).tolist() for column in found), strict=True):
        arm, measures = position.arms[number], means.get(number, {})
        row = dict(
            zip(_RANKING_KEYS, [number, arm.name, *beliefs, arm.params, measures], strict=True)
        )
        row |= {name: value for name, value in arm.params.items() if name not in row}
        rows.append(row | {heading: measures.get(name) for name, heading in headings.items()})
    return rows


def raters(journal: Journal) -> list[dict[str, Any]]:
    """Return the rows of `Tuner.raters`, in the order of the raters' first answers."""
    with journal.reading() as ledger:
        position = journal.position_of(ledger)
        # Even if the study counts them as equal.
        evidence = position.evidence._replace(raters=list(ledger.raters))
    counts = Counter(rater for rater, _ in evidence.raters)
    traits = advice.model_of(position.advisor).rater_traits(evidence) if counts else {}
    return [
        {"rater": who, "answers": n, "reliability": traits[who][0], "lean": traits[who][1]}
        for who, n in counts.items()
    ]


def front(position: Position, directions: Any) -> list[Arm]:
    """Return the arms of `Tuner.front`."""
    if not isinstance(directions, Mapping) or not directions:
        example = {"error": "minimize", "speed": "maximize"}
        raise TypeError(f"directions must be a dict such as {example}; got {directions!r}")
    check_measures(directions, measure_columns(position.reports, ()))
    for name, direction in directions.items():
        check_choice(f"the direction of {name!r}", direction, SIGNS)
    costs = sorted(
        ([-SIGNS[direction] * means[name] for name, direction in directions.items()], number)
        for number, means in mean_measures(position.reports).items()
        if number not in position.failed and means.keys() >= directions.keys()
    )
    # In this order an arm can be beaten only by an earlier one, and then by one that was kept.
    kept = np.empty((len(costs), len(directions)))
    arms: list[Arm] = []
    for cost, number in costs:
        rivals = kept[: len(arms)]
        if not ((rivals <= cost).all(axis=1) & (rivals < cost).any(axis=1)).any():
            kept[len(arms)] = cost
            arms.append(position.arms[number])
    return arms


def check_measures(names: Collection[Any], known: Collection[str]) -> None:
    """Raise unless each of the names is that of a reported measure."""
    for name in names:
        if name not in known:
            has = f"this study has {list(known)}" if known else "none has been reported yet"
            raise ValueError(f"the measure {name!r} is unknown; {has}")
