"""A cheap inverse of the objective's Hessian.

For label l the Hessian is about I + hₗ·ΦᵀΦ, where hₗ is the label's mean curvature. We invert it
along the leading eigenvectors of ΦᵀΦ, and use its diagonal for the rest. Correlated features are
what slows L-BFGS down, so this takes about half the iterations that the diagonal alone does.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from objadapt._core.rankers import stripes
from objadapt._core.rankers.margin import LANES
from objadapt._utils.parallel import Team
from objadapt._utils.validation import FloatArray
from objadapt.multilabel._design import AnyDesign, Array, aligned_zeros, from_stripes, to_stripes

_POWER_STEPS = 2


@dataclass(frozen=True)
class Spectrum:
    """ΦᵀΦ as a few eigenpairs and a diagonal, with the rows weighted to a sum of 1."""

    basis: Array  # (rank, columns)
    eigenvalues: FloatArray
    diagonal: Array
    overlap: FloatArray  # what the diagonal alone says along each direction of the basis

    @classmethod
    def estimate(
        cls,
        design: AnyDesign,
        share: FloatArray,
        variances: FloatArray,
        n_labels: int,
        team: Team,
        gram: FloatArray | None = None,
    ) -> Self:
        """Find it by subspace iteration. `variances` is the true diagonal of ΦᵀΦ, or `gram`."""
        # Applying the basis must stay cheaper than a product with Φ, and finding it than a fit.
        affordable = min(design.n_entries // (4 * design.n_columns), max(n_labels, 128), 256)
        rank = LANES * min(max(affordable // LANES, 1), -(-design.n_columns // LANES))
        scores = aligned_zeros((design.n_rows if gram is None else 0, rank), design.dtype)
        row_share = share.astype(design.dtype)[:, None]

        def gram_times(matrix: FloatArray) -> FloatArray:
            if gram is not None:
                return gram @ matrix
            coef = to_stripes(matrix, design.dtype)
            design.forward(coef, scores, team)
            design.backward(np.multiply(scores, row_share, out=scores), coef, team)
            return from_stripes(coef)[:, : matrix.shape[1]].astype(np.float64)

        # The ones are orthogonal to the centred columns, so the diagonal is right for them.
        shape = design.n_columns, min(rank, design.n_columns)
        subspace = np.random.default_rng(0).standard_normal(shape)
        subspace[design.ones_column] = 0
        for _ in range(_POWER_STEPS):
            subspace = linalg.qr(gram_times(subspace), mode="economic", check_finite=False)[0]
        found, rotation = np.linalg.eigh(subspace.T @ gram_times(subspace))
        basis, eigenvalues = np.zeros((rank, design.n_columns)), np.zeros(rank)
        basis[: shape[1]], eigenvalues[: shape[1]] = (subspace @ rotation).T, np.maximum(found, 0)

        squares = basis**2
        rest = (variances - eigenvalues @ squares) / np.maximum(1 - squares.sum(axis=0), 0.05)
        # The floor bounds the shrinkage, which rounding could otherwise push past zero.
        diagonal = np.maximum(rest, 3e-5 * eigenvalues.max())
        return cls(
            basis.astype(design.dtype),
            eigenvalues,
            diagonal.astype(design.dtype),
            squares @ diagonal,
        )


class Preconditioner:
    """K, for the curvature of each padded label summed over the rows."""

    def __init__(self, spectrum: Spectrum, curvature: Array) -> None:
        curvature = np.maximum(curvature, 0)
        h = curvature.reshape(-1, 1, LANES)
        kept = (1 + spectrum.overlap[:, None] * h) / (1 + spectrum.eigenvalues[:, None] * h)
        shrink = (1 - kept).astype(curvature.dtype)
        self._parts = spectrum.diagonal, spectrum.basis, curvature, shrink
        self.cost = spectrum.basis.size * len(curvature)

    def apply(self, vector: Array, start: int, stop: int) -> None:
        """Replace some stripes of v by those of Kv."""
        stripes.precondition(*self._parts, vector, True, start, stop)

    def norms(self, vector: Array, start: int, stop: int) -> FloatArray:
        """Return vᵀKv for each of some stripes."""
        return stripes.precondition(*self._parts, vector, False, start, stop)
