"""Which arguments of `fit` go to the estimator, the splitter and the scorer.

With scikit-learn's metadata routing on, their requests count. Where they have made none, an
argument goes where it goes without routing.
"""

from collections.abc import Collection
from typing import Any

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object

Routes = dict[str, dict[str, str]]  # for "fit", "split" and "score": their name -> the caller's


def find_routes(search: Any, given: Collection[str]) -> Routes:
    """Share out the `given` names of arguments."""
    is_on = get_config()["enable_metadata_routing"]
    fit, split, score = _requests_in(search) if is_on else ({}, {}, {})
    to_split = _route(split, given, [] if search.cv is None else ["groups"])
    claimed = {*to_split.values(), *(score.values() - fit.keys())}
    return {
        "fit": _route(fit, given, [name for name in given if name not in claimed]),
        "split": to_split,
        "score": _route(score, given, ["sample_weight"]),
    }


def with_inner_requests(own: Any, search: Any) -> Any:
    """Add to the search's `own` requests, where it has made none, those of its parts."""
    fit = [key for requests in _requests_in(search) for key in requests.values() if key]
    inner = _requests(get_routing_for_object(search.estimator), "score")
    for method, keys in ((own.fit, fit), (own.score, [n for n in inner if inner[n] == n])):
        for key in keys:
            if method.requests.get(key) is None:
                method.add_request(param=key, alias=True)
    return own


def _route(requests: dict[str, Any], given: Collection[str], usual: list[str]) -> dict[str, str]:
    asked = {name: key for name, key in requests.items() if key in given}
    free = set(given) - set(asked.values())
    return asked | {name: name for name in usual if name in free and requests.get(name) is None}


def _requests_in(search: Any) -> list[dict[str, Any]]:
    parts = (search.estimator, "fit"), (search.cv, "split"), (search.prefer, "score")
    return [_requests(get_routing_for_object(part), method) for part, method in parts]


def _requests(routing: Any, method: str) -> dict[str, Any]:
    """Return for each argument the name it is asked for by, False if declined, None if unsaid."""
    if not isinstance(routing, MetadataRouter):
        requests = getattr(routing, method).requests
        return {name: name if alias is True else alias for name, alias in requests.items()}
    calls = [(inner, call) for _, (mapping, inner) in routing for call in mapping]
    inside = [_requests(inner, call.callee) for inner, call in calls if call.caller == method]
    return {key: key for each in inside for key in each.values() if key}  # it renames them itself
