"""The actions in which people answer: at a prompt, or in a browser."""

import os
import shutil
import sys
import tempfile
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

from objadapt._utils.text import printable
from objadapt.cli._output import keep_serving, note
from objadapt.cli._study._arguments import ANSWERS, open_study
from objadapt.cli._study._printing import arm_json, print_pair, say, title

if TYPE_CHECKING:
    from objadapt.adaptation.study import Rating, RunFiles, Showing

_REPLIES = {key: word for word in (*ANSWERS, "undo", "quit") for key in (word, word[0])}
_SIDES = {"a": "left", "b": "right"}


def serve(args: Namespace) -> None:
    """Serve the raters' page."""
    from objadapt import page

    keep_serving(page.serve(args.study, args.show, host=args.host, port=args.port), args.json)


def rate(args: Namespace) -> None:
    """Ask about duels at a prompt."""
    from objadapt.adaptation.study import Rating, RunFiles, leaders

    tuner, files = open_study(args), None if args.show is None else RunFiles(args.show)
    if args.blind and files is None:
        raise ValueError("--blind hides the weights, so it needs files to judge; give --show")
    ready = None if files is None else lambda arm: bool(files.of(arm))
    rating = Rating(tuner, args.rater, ready=ready, shuffle=args.blind, more=args.blind)
    with (
        redirect_stdout(sys.stderr if args.json else sys.stdout),
        tempfile.TemporaryDirectory(prefix="objadapt-") as folder,
    ):
        try:
            _converse(rating, files, Path(folder) if args.blind else None)
        finally:
            rating.release()
    best, answered = leaders(tuner, 1), rating.answered()
    answers = [record for record in tuner.history if record["duel"] in answered]
    text = f"answers given: {len(answered)}"
    text += "".join(f"; the best so far is {title(arm)}" for arm in best if not args.blind)
    say(args, {"answers": answers, "best": arm_json(best[0]) if best else None}, text)


def _converse(rating: "Rating", files: "RunFiles | None", disguises: Path | None) -> None:
    """Ask about duels until the rater or the duels run out."""
    while showings := rating.showings():
        print()
        _show(showing := showings[0], files, disguises)
        reply = _read_reply()
        if reply == "quit":
            return
        try:
            if reply != "undo":
                rating.answer(showing.key, _SIDES.get(reply, reply))
            elif again := rating.undo():
                print(f"took back the answer to duel {again.duel}")
            else:
                print("took back the answer; one of its arms has failed since")
        except ValueError as error:  # such as an arm's having failed meanwhile
            note(str(error))
    waiting = rating.tuner.open_duels
    if files and not disguises:
        for duel in waiting:
            late = [files.pattern.format(id=x.id) for x in (duel.a, duel.b) if not files.of(x.id)]
            print(f"duel {duel.id} waits for {printable(' and '.join(late) or 'another rater')}")
    print("no duel is ready" + ("" if waiting else "; `objadapt study ask` opens the next"))


def _show(showing: "Showing", files: "RunFiles | None", disguises: Path | None) -> None:
    if disguises is None:
        print("duel" if showing.duel is None else f"duel {showing.duel}")
        print_pair(showing.left, showing.right)
    else:
        for old in disguises.iterdir():
            shutil.rmtree(old)
    for side, arm in zip("ab", (showing.left, showing.right), strict=True):
        for number, path in enumerate(files.of(arm.id).values() if files else (), 1):
            if disguises is not None:  # a copy, since the path tells the run
                copy = disguises / showing.key[:8] / f"{side}{number}{Path(path).suffix}"
                copy.parent.mkdir(exist_ok=True)
                (shutil.copytree if os.path.isdir(path) else shutil.copyfile)(path, copy)
            print(f"{side}: {printable(path if disguises is None else str(copy))}")


def _read_reply() -> str:
    while True:
        try:
            reply = input("Which is better? a, b, (t)ie, (s)kip, (u)ndo or (q)uit: ")
        except EOFError:
            print()
            return "quit"
        except KeyboardInterrupt:
            print()  # ends the prompt's line
            raise
        if not sys.stdin.isatty():
            print(printable(reply))  # no terminal has echoed it
        if word := _REPLIES.get(reply.strip().lower()):
            return word
