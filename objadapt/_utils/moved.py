"""Where the modules of earlier releases have gone. A pickle names the module of each class."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED = {
    "_utils.masked": "_data.masked",
    "adaptation._ledger": "adaptation.study._log",
    "adaptation._search": "adaptation.search._estimator",
    "adaptation._tuner": "adaptation.study._tuner",
    "boosting._binning": "boosting.trees._binning",
    "boosting._fitter": "boosting._residual_fitter",
    "boosting._forest": "boosting.trees._forest",
    "boosting._learners": "boosting.learners.settings",
    "boosting._linear": "boosting.learners.linear",
    "boosting._regressors": "boosting.learners._regressors",
    "boosting._trees": "boosting.trees.learner",
    "datasets._encoding": "datasets.encoding",
    "datasets._load": "datasets.loading",
    "datasets._model": "tabular._model",
    "datasets._scaling": "tabular._scaling",
}


class _Finder:
    """Answers for an old module, with the names of the one that took its place."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, old = name.partition(".")
        if package != "objadapt" or old not in MOVED:
            return None
        return ModuleSpec(name, self, loader_state=MOVED[old])  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        new = import_module(f"objadapt.{module.__spec__.loader_state}")  # type: ignore[union-attr]
        vars(module).update({name: value for name, value in vars(new).items() if name[:2] != "__"})


def install() -> None:
    """Let the old modules be imported. The finder comes last, so it slows no other import."""
    sys.meta_path.append(_Finder())
