"""A study as HTML, for a notebook or the owner's view. Every text is escaped."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from objadapt.adaptation.study._journal import Journal
from objadapt.adaptation.study._tables import mean_measures, measure_columns
from objadapt.adaptation.study._text import cell

_MAX_ROWS, _MAX_COLUMNS = 20, 30


def block(*parts: str) -> str:
    """Join pieces of HTML. The classes keep Jupyter from reading a name's $ as a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def paragraph(text: str) -> str:
    """Return text as a paragraph."""
    return f"<p>{escape(cell(text))}</p>"


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Return a table, cut off on the right if it is very wide."""

    def line(tag: str, values: Sequence[Any]) -> str:
        shown = [*values[:_MAX_COLUMNS], *"…" * (len(values) > _MAX_COLUMNS)]
        return f"<tr>{''.join(f'<{tag}>{escape(cell(value))}</{tag}>' for value in shown)}</tr>"

    body = "".join(line("td", row) for row in rows)
    whole = f"<table><thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"
    return f'<div class="scrolls" tabindex="0">{whole}</div>'


def study(title: str, journal: Journal) -> str:
    """Return a study's arms: the best first, then those that are not judged, then the failed."""
    position = journal.position()
    leaders, failed = position.leaders(_MAX_ROWS), position.failed
    arms = list(dict.fromkeys([*leaders, *sorted(position.arms, key=lambda arm: arm.id in failed)]))
    means, names = mean_measures(position.reports), position.setup.domain.names
    measures = measure_columns(position.reports, names)
    status = dict.fromkeys(position.evidence.contenders(), "")
    status |= {arm.id: "best" for arm in leaders[:1] if status} | dict.fromkeys(failed, "failed")
    named = any(arm.name is not None for arm in arms)
    header = ["arm", *["name"] * named, "status", *names, *measures.values()]
    rows = (
        [arm.id, *[arm.name] * named, status.get(arm.id, "waiting")]
        + ["None" if value is None else value for value in arm.params.values()]
        + [means.get(arm.id, {}).get(name) for name in measures]
        for arm in arms[:_MAX_ROWS]
    )
    counts = f"arms: {len(arms)}, answers: {len(position.evidence.answers)}, "
    counts += f"reports: {len(position.reports)}"
    counts += f"; the first {_MAX_ROWS} arms are shown" * (len(arms) > _MAX_ROWS)
    return block(paragraph(title), table(header, rows), paragraph(counts))
