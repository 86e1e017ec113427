"""Where the modules of earlier releases have gone. A pickle names the module of each class."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# "old.module": "new.module", or for one class or function "old.module:Old": "new.module:New".
# If the old module is still there, it needs the line ``__getattr__ = moved.forward(__name__)``.
MOVED = {
    "_data.masked:masked_gradient": "kernels:masked_gradient",
    "_utils.masked": "_data.masked",
    "adaptation._ledger": "adaptation.study._records",
    "adaptation._search": "adaptation.search._estimator",
    "adaptation._tuner": "adaptation.study._tuner",
    "boosting._binning": "boosting.trees._binning",
    "boosting._fitter": "boosting._residual_fitter",
    "boosting._forest": "boosting.trees.forest",
    "boosting._learners": "boosting.learners.settings",
    "boosting._linear": "boosting.learners.linear",
    "boosting._regressors": "boosting.learners._regressors",
    "boosting._trees": "boosting.trees.learner",
    "datasets._encoding": "datasets.encoding",
    "datasets._load": "datasets.loading",
    "datasets._model": "tabular._model",
    "datasets._scaling": "tabular._scaling",
}


def forward(module: str) -> Callable[[str], Any]:
    """Return a ``__getattr__`` for `module` that finds the names which have left it."""
    old = module.removeprefix("objadapt.")

    def find(name: str) -> Any:
        place = MOVED.get(f"{old}:{name}", MOVED.get(old))
        if place is None or name.startswith("__"):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        new, _, new_name = place.partition(":")
        return getattr(import_module(f"objadapt.{new}"), new_name or name)

    return find


class _Finder:
    """Stands in for a module or package that is gone."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if any(f"objadapt.{old}:".startswith((f"{name}:", f"{name}.")) for old in MOVED):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = forward(module.__name__)


def install() -> None:
    """Let the old modules be imported. The finder comes last, so it slows no other import."""
    sys.meta_path.append(_Finder())
