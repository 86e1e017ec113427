"""Print the page of benchmarks from pytest-benchmark's JSON: python bench/report.py FILE."""

import json
import sys
from collections import defaultdict
from pathlib import Path

US = "objadapt"
TITLES = {
    "scripts": "Whole scripts",
    "page": "The raters' page",
    "limo": "LIMO",
    "multilabel": "MarginRanker",
    "multitask": "Related tasks",
}
METHOD = """\
# Benchmarks

`make bench bench-page` writes this page. Set `OBJADAPT_DATA` for the cases on real data (see
[Developing](developing.md)); a peer that is not installed, such as BoTorch, is left out.

Each time is the median over the rounds of one run, on one thread unless the row says otherwise,
called from Python with every input check on, from the portable build. Speed-up is the peer's time
over ours. The peers' code is in `bench/`. On a shared machine such as this one, a time can drift by
40% within a minute, so close rivals take turns. Two virtual cores are at times worth little more
than one.

Machine: {cpu}, {cores} cores. {versions}.
"""


def duration(seconds):
    unit, size = next((u, s) for u, s in (("s", 1), ("ms", 1e-3), ("µs", 0)) if seconds >= s)
    return f"{float(f'{seconds / (size or 1e-6):.3g}'):g} {unit}"


def rows_of(job, cases):
    """Yield (speed-up, cells) for each peer of one job."""
    seconds, notes = {}, {}
    for who, case in cases.items():
        info = case["extra_info"]
        timed = {who: (case["stats"]["median"], info.get("note")), **info.get("peers", {})}
        for name, (median, note) in timed.items():
            seconds[name], notes[name] = median / info["per"], note

    def cell(who):
        return duration(seconds[who]) + (f" ({notes[who]})" if notes[who] else "")

    if set(seconds) == {US}:
        yield None, [job, cell(US), "", "", ""]
    for peer in seconds:
        if peer != US and US in cases:
            ratio = seconds[peer] / seconds[US]
            yield ratio, [job, cell(US), peer, cell(peer), f"{float(f'{ratio:.3g}'):g}×"]


def table(title, rows):
    lines = [f"## {title}", "", "| job | objadapt | peer | peer's time | speed-up |"]
    lines.append("|---|--:|---|--:|--:|")
    return "\n".join([*lines, *(f"| {' | '.join(cells)} |" for cells in rows), ""])


def page(run):
    areas = defaultdict(lambda: defaultdict(dict))
    for case in run["benchmarks"]:
        area = Path(case["fullname"].split("::")[0]).stem.removeprefix("test_")
        areas[area][case["group"]][case["extra_info"]["who"]] = case
    machine = run["machine_info"]
    versions = {"Python": machine["python_version"], **machine["packages"]}
    parts = [
        METHOD.format(
            cpu=machine["cpu"]["brand_raw"],
            cores=machine["cpu"]["count"],
            versions=", ".join(f"{name} {version}" for name, version in versions.items()),
        )
    ]
    losses = []
    for area, jobs in areas.items():
        rows = [row for job, cases in jobs.items() for row in rows_of(job, cases)]
        losses += [cells for ratio, cells in rows if ratio is not None and ratio < 1]
        wins = [cells for ratio, cells in rows if ratio is None or ratio >= 1]
        parts.append(table(TITLES.get(area, area.capitalize()), wins))
    return "\n".join([*parts, table("Where we lose", losses)])


if __name__ == "__main__":
    print(page(json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))), end="")
