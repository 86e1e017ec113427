from libc.stdint cimport int32_t, uint8_t


cdef extern from "trees/histograms.h" nogil:
    enum:
        OA_PANEL
        OA_SCRATCH
    double oa_mass(const double* weight, const double* x, Py_ssize_t n)
    double oa_round_column(const double* weight, const double* x, double scale, double rounder,
                           double* column, Py_ssize_t width, Py_ssize_t n)
    void oa_fill_dense(double* histogram, const Py_ssize_t* offsets, const Py_ssize_t* features,
                       Py_ssize_t n_features, const uint8_t* codes, Py_ssize_t stride,
                       const double* table, Py_ssize_t width, const int32_t* rows,
                       Py_ssize_t n_rows, double* scratch)
    void oa_fill_sparse(double* histogram, Py_ssize_t low, Py_ssize_t high,
                        const Py_ssize_t* indptr, const int32_t* entries, const double* table,
                        Py_ssize_t width, const int32_t* rows, Py_ssize_t n_rows)
    Py_ssize_t oa_first_entry(const int32_t* entries, Py_ssize_t at, Py_ssize_t end, Py_ssize_t bin)
    void oa_merge_bins(double* bins, const double* shards, Py_ssize_t stride, Py_ssize_t n_shards,
                       Py_ssize_t n)
    void oa_finish_bins(double* bins, Py_ssize_t n_bins, Py_ssize_t width, bint running,
                        Py_ssize_t zero, const double* total, double* parent)


cdef extern from "trees/splits.h" nogil:
    ctypedef struct Limits "oa_limits":
        double alpha, min_weight, smoothing
    Py_ssize_t oa_best_bin(const double* sums, Py_ssize_t n, const double* extra,
                           const double* total, Py_ssize_t width, const Limits* limits,
                           double* best)
    bint oa_best_subset(const double* bins, Py_ssize_t n, const double* zeros, const double* total,
                        Py_ssize_t width, const Limits* limits, double* best, uint8_t* subset,
                        double* scratch)


cdef extern from "trees/partition.h" nogil:
    void oa_prepare_partition()
    Py_ssize_t oa_partition(int32_t* rows, Py_ssize_t n, const uint8_t* column, bint by_place,
                            const uint8_t* goes_left, int32_t* spare)
