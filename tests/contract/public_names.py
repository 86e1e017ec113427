"""The public names, parameters and flags, as recorded in public_names.txt, one fact a line.

Most facts are offers, which must stay: a name, a parameter's position, a flag's choice. Those that
end in "required" are demands, which may go, and may come only with a new name.
"""

import argparse
import inspect
import re
from importlib import import_module
from pathlib import Path
from unittest import mock

import objadapt
from objadapt import cli

SNAPSHOT = Path(__file__).with_suffix(".txt")
# Of what scikit-learn's base classes bring, the part that does not change with its releases.
INHERITED = {"fit_transform", "get_feature_names_out", "get_params", "score", "set_params"}
MODULES = (
    *("adaptation", "bandits", "boosting", "cli", "datasets", "domains", "kernels", "losses"),
    *("integrations", "metrics", "multilabel", "multitask", "page", "persistence", "plot"),
)


def _public():
    for module in [objadapt, *(import_module(f"objadapt.{name}") for name in MODULES)]:
        for name in module.__all__:
            yield f"{module.__name__}.{name}", getattr(module, name)


def public_objects():
    """Return the public classes and functions."""
    return {obj for _, obj in _public() if inspect.isclass(obj) or inspect.isfunction(obj)}


def _parameters(path, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, each in enumerate(parameters):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{path} {'*' if each.kind is each.VAR_POSITIONAL else '**'}"
            continue
        if each.kind is not each.POSITIONAL_ONLY:
            yield f"{path} {each.name}="
        if each.kind is not each.KEYWORD_ONLY:
            yield f"{path} {each.name} at {position}"
        if each.default is each.empty:
            yield f"{path} {each.name} required"


def _members(path, cls):
    for base in cls.__mro__:
        for name in vars(base):
            ours = base.__module__.startswith("objadapt") or name in INHERITED
            if ours and not re.fullmatch(r"_.*|set_.*_request", name):
                yield f"{path}.{name}"
                member = getattr(cls, name, None)
                if inspect.isfunction(member) or inspect.ismethod(member):
                    yield from _parameters(f"{path}.{name}", member)
    for name in getattr(cls, "__abstractmethods__", ()):
        yield f"{path} override of {name} required"


def _flags(path, parser):
    yield path
    positionals = [action for action in parser._actions if not action.option_strings]
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, command in action.choices.items():
                yield from _flags(f"{path}:{name}", command)
            continue
        for flag in action.option_strings or [f"argument {positionals.index(action)}"]:
            # Each count of values that it accepts, so that accepting more loses nothing.
            counts = {None: [1], "?": [0, 1], "+": [1, "many"], "*": [0, 1, "many"]}
            yield from (
                f"{path} {flag} takes {n}" for n in counts.get(action.nargs, [action.nargs])
            )
            yield from (f"{path} {flag} may be {choice}" for choice in action.choices or ())
            if action.required and action.nargs != "*":
                yield f"{path} {flag} required"


def _parser():
    with mock.patch.object(
        argparse.ArgumentParser, "parse_known_args", autospec=True, side_effect=SystemExit
    ) as parse:
        cli.main([])
    return parse.call_args.args[0]


def facts():
    """Return today's facts. An object with two public names is described under the first."""
    found, described = set(_flags("command", _parser())), set()
    for path, obj in _public():
        found.add(path)
        if callable(obj) and obj not in described:
            described.add(obj)
            found.update(_parameters(path, obj))
            found.update(_members(path, obj) if inspect.isclass(obj) else ())
    return found


def compare(recorded, today):
    """Return the breaks, and the lines that are merely new."""
    lost = {line for line in recorded - today if not line.endswith(" required")}
    demanded = {
        line
        for line in today - recorded
        if line.endswith(" required") and line.split()[0] in recorded
    }
    breaks = [f"lost, though programs rely on it; put it back: {line}" for line in sorted(lost)]
    breaks += [f"old programs do not give this; add a default: {line}" for line in sorted(demanded)]
    return breaks, today - recorded - demanded
