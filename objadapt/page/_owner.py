"""The owner's view: one page of HTML, with no script."""

import base64
import io
import threading
from collections.abc import Callable, Iterator
from html import escape
from typing import Any

from matplotlib.figure import Figure
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import BaseRoute, Route

from objadapt import plot
from objadapt.adaptation.study import Arm, Tuner, agreements, cell, html, label, leaders
from objadapt.page._media import Gallery, RunFile

_N_BEST, _N_RANKED, _N_ANSWERS, _N_TRADEOFFS = 6, 50, 200, 3
_DPI, _CSS_DPI = 160, 80
_DRAWING = threading.Lock()  # matplotlib shares its fonts between figures
_SKELETON = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="static/page.css">
<body class="owning">
<header><h1>{title}</h1><p id="progress">The owner's view. Do not show it to raters.</p>
<a href="">Refresh</a></header>
<main>{sections}</main>
</html>"""


class OwnersView:
    """The page, and the files of any run."""

    def __init__(self, tuner: Tuner, gallery: Gallery, title: str) -> None:
        self._tuner, self._gallery, self._title = tuner, gallery, title
        self.routes: list[BaseRoute] = [
            Route("/", self._page),
            Route("/files/{arm:int}/{alias}", self._file),
        ]

    def _file(self, request: Request) -> Response:
        if (arm := request.path_params["arm"]) >= len(self._tuner.arms):
            raise HTTPException(404, "there is no such file")
        return self._gallery.response([arm], "", request.path_params["alias"])

    def _page(self, request: Request) -> Response:
        try:
            sections = "".join(
                f"<section><h2>{title}</h2>{body}</section>" for title, body in self._sections()
            )
        except (OSError, ValueError) as error:
            sections = f"<section>{html.paragraph(str(error))}</section>"
        return HTMLResponse(_SKELETON.format(title=escape(cell(self._title)), sections=sections))

    def _sections(self) -> Iterator[tuple[str, str]]:
        tuner, ranking = self._tuner, self._tuner.ranking()
        pictures = self._pictures(len(ranking)) if ranking else ""
        yield "Summary", f'{tuner.summary()._repr_html_()}<div class="plots">{pictures}</div>'
        if cards := [self._card(arm) for arm in leaders(tuner, _N_BEST) if ranking]:
            yield "The best runs", f'<div class="cards">{"".join(cards)}</div>'
            yield _first("Ranking", ranking, _N_RANKED, "best", without=("params", "measures"))
        if raters := tuner.raters():
            yield "Raters", _raters(raters, agreements(tuner))
        if history := tuner.history:
            yield _first("History", history[::-1], _N_ANSWERS, "latest")

    def _pictures(self, n_runs: int) -> str:
        tuner, height = self._tuner, 1.3 + 0.6 * min(self._tuner.domain.k, 30)
        found = [
            _picture("Where each weight's optimum lies", height, plot.summary, tuner),
            _picture(
                "The best runs' values", 1 + 0.22 * min(n_runs, 12), plot.ranking, tuner, top=12
            ),
        ]
        reported = [name for each in tuner.measures.values() for name in each]
        names = dict.fromkeys([tuner.objective, *tuner.limits, *reported])
        known = [name for name in names if name in reported]
        for other in known[1 : 1 + _N_TRADEOFFS]:
            if any({known[0], other} <= each.keys() for each in tuner.measures.values()):
                found.append(_picture("A trade-off", 3.6, plot.tradeoff, tuner, known[0], other))
        return "".join(found)

    def _card(self, arm: Arm) -> str:
        weights = "".join(
            html.paragraph(f"{name} = {'None' if value is None else cell(value)}")
            for name, value in arm.params.items()
        )
        files = [self._framed(arm, file) for file in self._gallery.of(arm.id).values()]
        body = "".join(files) or html.paragraph("The pattern matches no file of this run.")
        return f"<article><h3>{escape(cell(label(arm)))}</h3>{weights}{body}</article>"

    def _framed(self, arm: Arm, file: RunFile) -> str:
        about, name = file.described(), escape(cell(file.path.name))
        source = f'src="files/{arm.id}/{self._gallery.alias(file, "")}" title="{name}"'
        match kind := about["kind"]:
            case "image":
                inner = f'<img {source} alt="{name}" loading="lazy">'
            case "audio" | "video":
                inner = f'<{kind} {source} controls preload="metadata"></{kind}>'
            case "text":
                inner = f'<pre tabindex="0" title="{name}">{escape(file.text() or "")}</pre>'
            case _:
                inner = f'<p class="problem">{name}: {escape(about["problem"])}</p>'
        return f'<div class="frame {kind}">{inner}</div>'


def _picture(
    about: str, height: float, draw: Callable[..., Any], *args: Any, **options: Any
) -> str:
    figure, png = Figure((6.8, height), layout="constrained"), io.BytesIO()
    with _DRAWING:
        draw(*args, ax=figure.subplots(), **options)
        figure.savefig(png, dpi=_DPI)
    source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    return f'<img src="{source}" alt="{escape(about)}" width="{6.8 * _CSS_DPI:.0f}">'


def _first(
    title: str, rows: list[dict[str, Any]], count: int, which: str, without: tuple[str, ...] = ()
) -> tuple[str, str]:
    """Return a section with the first rows, and the columns that hold anything."""
    shown = rows[:count]
    keys = [k for k in rows[0] if k not in without and any(row[k] is not None for row in shown)]
    title += f": the {which} {count} of {len(rows)}" if len(rows) > count else ""
    return title, html.table(keys, ([row[key] for key in keys] for row in shown))


def _raters(raters: list[dict[str, Any]], agreed: dict[str | None, float]) -> str:
    rows = (
        [
            row["rater"] or "(no name)",
            row["answers"],
            f"{agreed[row['rater']]:.0%}" if row["rater"] in agreed else None,
            *(f"{row[trait]:z.2f}" for trait in ("reliability", "lean")),
        ]
        for row in raters
    )
    return html.table(
        ["rater", "answers", "agreement", "reliability", "lean"], rows
    ) + html.paragraph(
        "Agreement is the share of a rater's choices that follow the order which the other raters "
        "give. Guessing has about 50%, and a reliability of 0. A lean above 0 is towards the left."
    )
