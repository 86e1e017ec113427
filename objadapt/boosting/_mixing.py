"""The α of Eq. 8: the best mix of models that are already fitted, plus a constant.

Each step takes the direction that is best for least squares on the residual, and then searches
the true objective along it. Models of one target are nearly collinear, which this allows.

Products over the rows use einsum: after one of BLAS, its threads would spin for a tenth of a
second, on the cores that the trees need next.
"""

import numpy as np

from objadapt._utils.validation import FloatArray
from objadapt.boosting._objective import ROUGH, ROUNDING, WeightedLoss

_LEAN = 0.3  # of the way from the best α to the losses' shares; chosen on held-out SARCOS rows
_MAX_STEPS = 50  # a safeguard: the tolerance usually ends the search
_TOLERANCE = 3e-4  # of the objective; the rounds that follow gain more than that


def best_mix(
    objective: WeightedLoss, models: FloatArray, caps: FloatArray | None
) -> tuple[FloatArray, FloatArray]:
    """Return α and a column c that minimise the objective at Σ αᵢ·models[i] + c.

    Without `caps`, α is free. With them it is a convex combination of the models and of f⁰ = 0,
    with α ≤ caps: flexible models fit their training rows too well to be trusted with more.
    """
    share = objective.row_weight / objective.total_weight
    models = np.concatenate([np.zeros((1, *objective.y.shape)), models])
    means = np.einsum("mki,i->mk", models, share)
    centred = (models - means[..., None]).reshape(len(models), -1)
    weighted = (centred.reshape(models.shape) * share).reshape(centred.shape)
    gram = np.einsum("mi,ni->mn", weighted, centred)
    inverse = _stable_inverse(gram, means)

    most = np.append(1.0, np.ones(len(models) - 1) if caps is None else caps)
    values = [objective.value(f) if most[i] == 1 else np.inf for i, f in enumerate(models)]
    first = int(np.argmin(values))
    alpha, level = np.eye(len(models))[first], means[first][:, None].copy()
    F, value = models[first].copy(), values[first]
    for _ in range(_MAX_STEPS):
        level += shift_to_best(objective, F, ROUGH if len(models) > 1 else ROUNDING)
        down = np.einsum("mi,i", weighted, objective.residual(F).ravel())  # minus the gradient in α
        move, limit = (inverse @ down, np.inf) if caps is None else _swap(gram, down, alpha, most)
        blocked = False
        if move.any():
            H = mixed(move, centred).reshape(F.shape)
            step = objective.best_step(F, H, 1 / objective.scale, limit)
            alpha = alpha + step * move
            F += step * H
            blocked = step == limit  # a short step then says nothing about the other directions
        value, before = objective.value(F), value
        if before - value <= _TOLERANCE * abs(value) and not blocked:
            break
    alpha = alpha if caps is None else alpha.clip(min=0)
    return alpha[1:], level - (alpha @ means)[:, None]


def lean_to_weights(
    objective: WeightedLoss, models: FloatArray, alpha: FloatArray, constant: FloatArray, k: int
) -> tuple[FloatArray, FloatArray]:
    """Move α part of the way to each loss's share of the objective.

    The best α on the training rows favours whichever model has fitted their noise best. Tying α to
    the weights, as the paper intends, does better on new rows. The mix is never left worse than
    the best of the elements, which are the first `k` models, so a poor one cannot spoil it.
    """
    shares = abs(objective.contributions(mixed(alpha, models) + constant))
    if not shares.any():
        return alpha, constant
    prior = np.append(shares / shares.sum(), np.zeros(len(models) - k))
    best_alone = min(objective.value(element) for element in models[:k])
    for part in (_LEAN, _LEAN / 2, _LEAN / 4):
        leaned = alpha + part * (prior - alpha)
        F = mixed(leaned, models) + constant
        shift = shift_to_best(objective, F, ROUGH)
        if objective.value(F) <= best_alone:
            return leaned, constant + shift
    return alpha, constant


def mixed(alpha: FloatArray, models: FloatArray) -> FloatArray:
    """Return Σ αᵢ·models[i]."""
    return np.einsum("m,m...->...", alpha, models)


def best_constant_value(objective: WeightedLoss) -> float:
    """Return the objective at its best constant prediction."""
    _, constant = best_mix(objective, np.empty((0, *objective.y.shape)), None)
    return objective.value(np.zeros(objective.y.shape) + constant)


def shift_to_best(objective: WeightedLoss, F: FloatArray, tolerance: float) -> FloatArray:
    """Add the best constant to `F`, in place, and return it."""
    total = np.einsum("ki,i", objective.residual(F), objective.row_weight)
    mean = total[:, None] / objective.total_weight
    shift = mean * objective.best_output_steps(F, mean.repeat(F.shape[1], axis=1), tolerance)
    F += shift
    return shift


def _stable_inverse(gram: FloatArray, means: FloatArray) -> FloatArray:
    """Invert `gram`, leaving out combinations that nearly cancel or are nearly constant.

    They would get so large an α that the prediction lost its digits.
    """
    size = np.sqrt(gram.diagonal() + (means**2).sum(axis=1))
    unit = 1 / np.where(size > 0, size, np.inf)
    values, vectors = np.linalg.eigh(gram * unit * unit[:, None])
    root = unit[:, None] * vectors[:, values > ROUNDING] / np.sqrt(values[values > ROUNDING])
    return root @ root.T


def _swap(
    gram: FloatArray, down: FloatArray, alpha: FloatArray, most: FloatArray
) -> tuple[FloatArray, float]:
    """Return the most promising transfer from one model to another, and the longest step of it."""
    room = np.minimum((most - alpha)[:, None], alpha)  # [taker, giver]
    slope = np.where(room > ROUNDING, down[:, None] - down, 0).clip(min=0)
    size = gram.diagonal()[:, None] + gram.diagonal()
    distance = size - 2 * gram
    amount = slope / np.where(distance > 1e-13 * size, distance, np.inf)
    taker, giver = divmod(int((amount * slope).argmax()), len(alpha))
    move = np.zeros(len(alpha))
    if not amount[taker, giver]:
        return move, 0.0
    move[taker], move[giver] = amount[taker, giver], -amount[taker, giver]
    return move, room[taker, giver] / amount[taker, giver]
