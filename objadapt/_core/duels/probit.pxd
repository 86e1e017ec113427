from libc.math cimport erfc, exp, sqrt


cdef inline double normal_pdf(double z) noexcept nogil:
    return 0.3989422804014327 * exp(-z * z / 2)


cdef inline double normal_cdf(double z) noexcept nogil:
    return erfc(-0.7071067811865476 * z) / 2


cdef inline double tie_variance() noexcept nogil:
    """A tie is half a win and half a loss: near 0, √(Φ(f)Φ(−f)) is normal with variance π/2."""
    return 1.5707963267948966


cdef inline void match_moments(
    double mean, double variance, double outcome, double lapse, double* slope, double* curvature
) noexcept nogil:
    """Differentiate log P(outcome) by the mean, for a value gap f ~ N(mean, variance).

    An answer is right with probability Φ(|f|), except that a share `lapse` of them is flipped.
    The updated mean is mean + variance·slope, and the variance loses variance²·curvature.
    """
    if outcome == 0:
        curvature[0] = 1 / (variance + tie_variance())
        slope[0] = -mean * curvature[0]
        return
    cdef double spread = sqrt(1 + variance), z = outcome * mean / spread, hazard
    if lapse == 0 and z < -30:  # φ and Φ both underflow soon
        hazard = -z - 1 / z + 2 / (z * z * z)
    else:
        hazard = (1 - 2 * lapse) * normal_pdf(z) / (lapse + (1 - 2 * lapse) * normal_cdf(z))
    slope[0] = outcome * hazard / spread
    curvature[0] = min(max(hazard * (hazard + z), 0), 1) / (1 + variance)


cdef inline double outcome_chance(
    double mean, double variance, double outcome, double lapse
) noexcept nogil:
    """P(outcome) under the same model, up to a constant factor for a tie."""
    cdef double total = variance + tie_variance()
    if outcome == 0:
        return normal_pdf(mean / sqrt(total)) / sqrt(total)
    return lapse + (1 - 2 * lapse) * normal_cdf(outcome * mean / sqrt(1 + variance))
