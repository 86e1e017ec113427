"""What `fit` and `demo` do with a table: train a model, measure it, and save it."""

import sys
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone

import objadapt as oa
from objadapt.cli._measures import measure
from objadapt.cli._output import counted, held_remarks, note, print_json
from objadapt.cli._plan import Job, plan
from objadapt.cli._report import Picture, print_report
from objadapt.datasets.table import Table
from objadapt.metrics.by_name import MEASURES
from objadapt.tabular._model import TableModel

_FEW_ROWS = 1000  # below this, one validation set is too noisy to judge a duel
_ROUGH_TEST_ROWS = 30


def train(read: Callable[[], Table], args: Namespace) -> None:
    """Train on most rows, report on the others, and save a model of all rows if asked to."""
    with held_remarks():
        picture = Picture(args.plot) if args.plot else None
        job = plan(read(), args)
    learned, final, details = (_learn_weights if job.prefer else _learn_coupling)(job, args)
    report = {
        "data": job.table.source,
        "rows": len(job.table),
        "features": len(job.features.output_names()),
        "targets": job.targets.names,
        "kind": job.kind,
        "train_rows": len(job.train),
        "test_rows": len(job.test),
        "seed": args.seed,
        **details,
        "out": args.out,
    }
    if not args.json:
        print_report(report)
    if len(job.test) < _ROUGH_TEST_ROWS:
        note(f"with only {counted(len(job.test), 'test row')}, the measures are rough")
    if args.out:
        rows = np.union1d(job.train, job.test)
        oa.save(job.fit(final, rows), args.out)
        note(f"saved {args.out}, refitted to all {len(rows):,} rows")
    if picture:
        picture.draw(learned.estimator_, job.targets.output_names())
    if args.json:
        print_json(report)


def _shows_progress(args: Namespace) -> bool:
    return not args.quiet and (sys.stderr.isatty() or not args.json)


def _test(job: Job, **models: TableModel) -> dict[str, dict[str, float]]:
    rows = job.table.take(job.test)
    return {name: measure(model, rows) for name, model in models.items()}


def _learn_weights(job: Job, args: Namespace) -> tuple[TableModel, Any, dict[str, Any]]:
    """Return the searched model, an unfitted one with its weights, and what to report."""
    ranker = oa.LIMO() if args.model == "limo" else oa.MarginRanker(n_jobs=args.jobs)
    ranker.set_params(random_state=args.seed)
    if MEASURES[str(job.prefer)].needs_labels:
        ranker.set_params(threshold=job.prefer)
    search = oa.ObjectiveSearch(
        ranker,
        job.prefer,
        n_duels=args.duels,
        sampler=args.sampler,
        cv=3 if len(job.train) < _FEW_ROWS else None,
        verbose=_shows_progress(args),
        random_state=args.seed,
    )
    learned = job.fit(search, job.train)
    weights = learned.estimator_.best_params_
    details = {
        "model": type(ranker).__name__,
        "prefer": job.prefer,
        "sampler": args.sampler,
        "duels": args.duels,
        "weights": weights,
        "default_weights": dict(zip(weights, np.asarray(ranker.weights).tolist(), strict=True)),
        "test": _test(job, learned=learned, default=job.fit(ranker, job.train)),
    }
    return learned, clone(ranker).set_params(weights=tuple(weights.values())), details


def _learn_coupling(job: Job, args: Namespace) -> tuple[TableModel, Any, dict[str, Any]]:
    """Return the cross-validated model, an unfitted one like it, and what to report."""
    ridge = oa.MultiTaskRidgeCV(n_jobs=args.jobs, verbose=_shows_progress(args))
    learned = job.fit(ridge, job.train)
    apart = job.fit(clone(ridge).set_params(coupling=None), job.train)
    details = {
        "model": type(ridge).__name__,
        "tasks": len(learned.estimator_.tasks_),
        "coupling": learned.estimator_.best_label_,
        "alpha": learned.estimator_.alpha_,
        "test": _test(job, learned=learned, independent=apart),
    }
    return learned, ridge, details
