"""The raters' routes. No reply holds a weight, an arm's id or a path."""

import json
import logging
from pathlib import Path
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import BaseRoute, Route

from objadapt.adaptation.study import Rating, Showing, Tuner, find_showing
from objadapt.page._media import Gallery, RunFile

STATIC = Path(__file__).with_name("static")
_LOAN = 60.0  # seconds; a page that is in use renews its loans
_AHEAD = 2  # the duel on show, and the one that is loaded ahead
_MAX_BODY, _MAX_NAME = 4096, 80  # bytes, and characters


class RatersView:
    """The page, its three actions, and the files of the duels that were shown."""

    def __init__(self, tuner: Tuner, gallery: Gallery) -> None:
        self._tuner, self._gallery = tuner, gallery
        self.routes: list[BaseRoute] = [
            Route("/", lambda request: FileResponse(STATIC / "rate.html")),
            Route("/files/{key}/{alias}", self._file),
            Route("/do/{action}", self._act, methods=["POST"]),
        ]

    def _file(self, request: Request) -> Response:
        try:
            showing = find_showing(self._tuner, request.path_params["key"])
        except ValueError:
            raise HTTPException(404, "there is no such file") from None
        arms = [showing.left.id, showing.right.id]
        return self._gallery.response(arms, showing.key, request.path_params["alias"])

    async def _act(self, request: Request) -> Response:
        if (action := request.path_params["action"]) not in ("next", "answer", "undo"):
            raise HTTPException(404, "there is no such action")
        body = await _body(request)
        try:
            return JSONResponse(await run_in_threadpool(self._reply, action, body))
        except (OSError, ValueError) as error:  # the page keeps its answer, and tries again
            logging.getLogger("objadapt").error("the raters' page: %s", error)
            raise HTTPException(503, "the study cannot be used; see the server's output") from None

    def _reply(self, action: str, body: dict[str, str]) -> dict[str, Any]:
        """Do what is asked, which is safe to repeat, and say what to show now."""
        rater, ready = body.get("rater", "").strip() or None, self._gallery.ready
        rating = Rating(self._tuner, rater, session=body["session"], ready=ready, loan=_LOAN)
        problem = None
        try:
            if action == "answer":
                rating.answer(body.get("key", ""), body.get("choice", ""))
            elif action == "undo":
                rating.undo(body.get("key", ""))
        except ValueError as error:
            problem = str(error)
        showings = [self._described(showing) for showing in rating.showings(_AHEAD)]
        return {"showings": showings, "progress": rating.progress()._asdict(), "problem": problem}

    def _described(self, showing: Showing) -> dict[str, Any]:
        def side(file: RunFile | None) -> dict[str, str]:
            if file is None:
                return {"kind": "other", "problem": "This run has no such file."}
            alias = self._gallery.alias(file, showing.key)
            return file.described() | {"url": f"files/{showing.key}/{alias}"}

        pairs = self._gallery.paired(showing.left.id, showing.right.id)
        return {"key": showing.key, "rows": [list(map(side, pair)) for pair in pairs]}


async def _body(request: Request) -> dict[str, str]:
    data = b""
    try:
        async for chunk in request.stream():
            if len(data := data + chunk) > _MAX_BODY:
                raise HTTPException(413, f"a request may have at most {_MAX_BODY} bytes")
        body = json.loads(data)
    except (ValueError, RecursionError, ClientDisconnect):
        body = None
    if not isinstance(body, dict) or not all(isinstance(text, str) for text in body.values()):
        raise HTTPException(400, "a request must be a JSON object of strings")
    if not 0 < len(body.get("session", "")) <= _MAX_NAME or len(body.get("rater", "")) > _MAX_NAME:
        raise HTTPException(
            400, f"give a session; it and a name have at most {_MAX_NAME} characters"
        )
    return body
