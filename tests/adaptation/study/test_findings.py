"""The summary, the ranking and the raters, on studies with a known truth."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import kendalltau

import objadapt as oa
from objadapt.adaptation.study import agreements

BOX = oa.Box({"x": (0, 1), "y": (0, 1)})


def summary_of(cost, domain=BOX, n_runs=30, seed=0):
    options = {"n_runs": n_runs, "named": True, "random_state": seed}
    return oa.tune(cost, domain=domain, minimize=float, **options).tuner.summary()


def test_a_peak_is_located_and_the_weight_that_matters_named():
    def cost(p):
        return (p["x"] - 0.8) ** 2 + 0.001 * (p["y"] - 0.5) ** 2

    summaries = [summary_of(cost, seed=seed) for seed in range(5)]
    assert np.median([np.ptp(found.ranges["x"]) for found in summaries]) < 0.1
    for found in summaries:
        assert found.ranges["x"][0] < 0.8 < found.ranges["x"][1]
        assert found.importance["x"] > 2 * found.importance["y"]
        assert sum(found.importance.values()) == pytest.approx(1)
        assert found.probability_better_than_start > 0.9
        assert "x" not in found.at_edge
        assert f"the best is arm {found.best.id}" in str(found)


def test_an_optimum_past_the_end_says_widen():
    found = summary_of(lambda p: (p["x"] - 2) ** 2 + (p["y"] - 0.4) ** 2)
    assert found.at_edge == {"x": "high"}
    assert "Widen the range of 'x'" in found.advice


def test_luck_alone_is_no_finding():
    rng = np.random.default_rng(0)
    found = summary_of(lambda p: rng.normal())
    assert found.probability_better_than_start < 0.9
    assert "luck" in found.advice


def test_ties_on_a_plateau_do_not_hide_the_slope_that_leads_to_it():
    def found(height, seed):
        rng = np.random.default_rng(seed)

        def prefer(a, b):
            return rng.random() < expit(a - b + 1.5)

        options = {"n_runs": 20, "answers_per_run": 3, "both_orders": True, "start": [0.1, 0.5]}
        result = oa.tune(lambda w: height * min(w[0], 0.7), prefer, BOX, random_state=0, **options)
        return result.tuner.summary().probability_better_than_start

    # One unlucky start could explain it too, so the study cannot be sure.
    with_slope, without = (np.median([found(h, seed) for seed in range(5)]) for h in (12, 0))
    assert without < 0.6 < 0.75 < with_slope


def test_ranges_of_integers_and_choices():
    box = oa.Box({"n": oa.Integer(1, 9), "kind": oa.Choice(["p", None, "q"])})
    found = summary_of(lambda p: abs(p["n"] - 3) + 4 * (p["kind"] is not None), box, 20)
    assert found.ranges["kind"] == [None]
    assert found.ranges["n"][0] <= 3 <= found.ranges["n"][1]


@pytest.mark.parametrize("domain", [BOX, oa.Simplex(3), oa.Sphere(2), oa.ShiftedBall(2)])
@pytest.mark.parametrize("sampler", ["gp", "random"])
def test_a_summary_needs_no_data_and_changes_no_suggestion(domain, sampler):
    tuner, twin = (oa.Tuner(domain, sampler=sampler, random_state=0) for _ in range(2))
    assert tuner.summary().advice.startswith("Go on")
    assert tuner.ranking() == tuner.raters() == []
    for each in (tuner, twin):
        each.tell(each.ask(), "a")
    assert tuner.summary().best == tuner.best()
    assert tuner.ask() == twin.ask()


def test_a_notebook_shows_markup_as_text():
    tuner = oa.Tuner(oa.Box({"<i>": oa.Choice(["<b>", "&"])}), direction="minimize")
    tuner.report(tuner.add({"<i>": "<b>"}, name="<u>"), {"value": 1, "<s>": 2})
    for shown in (tuner._repr_html_(), tuner.summary()._repr_html_()):
        assert "<table>" in shown
        assert all(f"&lt;{tag}&gt;" in shown and f"<{tag}>" not in shown for tag in "ibus")


def judged(traits, **options):
    rng, tuner = np.random.default_rng(0), oa.Tuner(BOX, **options)
    arms = [tuner.add(weights, name=f"r{i}") for i, weights in enumerate(BOX.sample(rng, 20))]
    truth = {arm.id: -12 * ((arm.weights - 0.6) ** 2).sum() for arm in arms}
    for name, (slope, lean) in traits.items():
        for _ in range(80):
            a, b = rng.choice(list(truth), 2, replace=False)
            left = rng.choice([1, -1])
            won = rng.random() < expit(slope * (truth[a] - truth[b]) + lean * left)
            tuner.tell(tuner.ask(pair=(a, b)), "ba"[int(won)], name, left="ba"[int(left > 0)])
    return tuner, truth


def test_the_guesser_and_the_leaner_are_found_and_discounted():
    traits = {"Ann": (1, 0), "Bo": (1, 0), "Cy": (1, 0), "guesser": (0, 0), "leaner": (0.7, -2)}
    tuner, truth = judged(traits)
    raters = {row["rater"]: row for row in tuner.raters()}
    assert [row["answers"] for row in raters.values()] == [80] * 5
    assert raters["guesser"]["reliability"] < 0.3 < 0.7 < raters["Ann"]["reliability"]
    assert raters["leaner"]["lean"] < -1 < -0.3 < raters["Ann"]["lean"] < 0.3
    agreed = agreements(tuner)
    assert agreed["guesser"] < 0.65 < agreed["Ann"]

    rows = tuner.ranking()
    assert kendalltau([r["value"] for r in rows], [truth[r["arm"]] for r in rows]).statistic > 0.8
    assert [r["value"] for r in rows] == sorted((r["value"] for r in rows), reverse=True)
    assert sum(r["probability_best"] for r in rows) == pytest.approx(1)
    assert all(r["name"] == f"r{r['arm'] - 1}" and r["x"] == r["params"]["x"] for r in rows)
    equal = judged(traits, raters="equal")[0].ranking()
    assert np.ptp([r["value"] for r in equal]) < np.ptp([r["value"] for r in rows])


def test_a_ranking_of_numbers_is_in_their_units_with_higher_better():
    tuner = oa.Tuner(BOX, direction="minimize")
    for x in np.linspace(0, 1, 12):
        tuner.report(tuner.add([x, x]), 100 + 10 * x)
    rows = tuner.ranking()
    assert [row["arm"] for row in rows] == list(range(1, 13))
    assert [-row["value"] for row in rows] == pytest.approx(np.linspace(100, 110, 12), abs=0.5)


def test_listing_the_winners_first_or_last_changes_no_suggestion_and_teaches_no_lean():
    runs = sorted(BOX.sample(np.random.default_rng(0), 12), key=lambda w: np.abs(w - 0.3).sum())
    suggested = []
    for winner in "ab":
        tuner = oa.Tuner(BOX, random_state=0)
        arms = [tuner.add(weights) for weights in runs]
        for i, j in zip(*np.triu_indices(12, 1), strict=True):
            pair = (arms[i], arms[j]) if winner == "a" else (arms[j], arms[i])
            tuner.tell(tuner.ask(pair=pair), winner, "Ann")
        assert tuner.raters()[0]["lean"] == 0
        suggested.append([tuner.ask(new=True).a.weights for _ in range(3)])
    assert np.allclose(*suggested, rtol=0.01)
