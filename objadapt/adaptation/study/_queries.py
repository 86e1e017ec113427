"""What the loops, the commands and the page ask about a study, beyond the tuner's own members."""

from collections import Counter
from itertools import compress

from objadapt.adaptation.study import _tables
from objadapt.adaptation.study._records import Arm
from objadapt.adaptation.study._tuner import Tuner, leaders
from objadapt.bandits.advice import model_of

_MAX_COMPARED = 12
_RESULTS = {"a": ("won", "lost"), "b": ("lost", "won"), "tie": ("tied", "tied"), "skip": ()}


def count_verdicts(tuner: Tuner) -> int:
    """Count the answers other than skips."""
    with tuner._journal.reading() as ledger:
        return len(ledger.verdicts)


def agreements(tuner: Tuner) -> dict[str | None, float]:
    """Return the share of each rater's choices that follow the order which the others give.

    It takes a fit for each rater, so only the busiest have one.
    """
    with tuner._journal.reading() as ledger:
        position, raters = tuner._journal.position_of(ledger), list(ledger.raters)
    evidence, model = position.evidence, model_of(position.advisor)
    shares: dict[str | None, float] = {}
    for rater, _ in Counter(who for who, _ in raters).most_common(_MAX_COMPARED):
        is_other = [who != rater for who, _ in raters]
        rest = evidence._replace(
            answers=[*compress(evidence.answers, is_other)],
            raters=[*compress(evidence.raters, is_other)],
            numbers=(),
        )
        if not rest.answers:
            continue
        worth = model.worth_of_runs(rest).tolist()
        agrees = [
            (worth[a] - worth[b]) * outcome > 0
            for (a, b, outcome), other in zip(evidence.answers, is_other, strict=True)
            if outcome and not other
        ]
        shares |= {rater: sum(agrees) / len(agrees)} if agrees else {}
    return shares


def keeps_limits(tuner: Tuner) -> bool:
    """Tell whether the best arm's runs have kept the limits."""
    position = tuner._journal.position()
    if not position.evidence.limits:
        return True
    best = [arm.id for arm in position.leaders(1)]
    return bool((position.advisor.shortfalls(position.evidence, best) < 1).any())


def needs_new_arm(tuner: Tuner) -> bool:
    """Tell whether the next duel to be opened is one for new weights."""
    return tuner._journal.position().known_pair() is None


def standings(tuner: Tuner) -> dict[Arm, dict[str, str | int | None]]:
    """Return each arm's "status", and its "won", "lost" and "tied".

    The status is "best", "failed", "pending" or None.
    """
    best = leaders(tuner, 1)
    tally: Counter[tuple[int, str]] = Counter()
    with tuner._journal.reading() as ledger:
        status = dict.fromkeys(ledger.awaited, "pending") | {arm.id: "best" for arm in best}
        status |= dict.fromkeys(ledger.failed, "failed")
        for said in ledger.answers.values():
            tally.update(zip((said.duel.a.id, said.duel.b.id), _RESULTS[said.answer], strict=False))
        arms = list(ledger.arms)
    kinds = ("won", "lost", "tied")
    return {
        arm: {"status": status.get(arm.id), **{kind: tally[arm.id, kind] for kind in kinds}}
        for arm in arms
    }


def export(tuner: Tuner, *, runs: bool) -> _tables.Sheet:
    """Return the table of the runs, or else that of the answers."""
    with tuner._journal.reading() as ledger:
        return _tables.runs(ledger) if runs else _tables.answers(ledger)
