"""Multi-label and numeric measures, and drop-in versions of six of scikit-learn's.

Our own leave out NaN targets, and each row or column on which they are undefined; if nothing is
left they raise ValueError. They read a 1-D `Y` as one column, take labels as 0/1 or -1/1, and match
the columns of two frames by name.
"""

from objadapt.metrics._deferring import f1_score, ndcg_score, roc_auc_score
from objadapt.metrics._drop_ins import (
    coverage_error,
    label_ranking_average_precision_score,
    label_ranking_loss,
)
from objadapt.metrics._labels import hamming_loss, instance_f1, macro_f1, micro_f1
from objadapt.metrics._numbers import r2, rmse
from objadapt.metrics._ranking import (
    average_precision,
    coverage,
    instance_auc,
    macro_auc,
    micro_auc,
    one_error,
    precision_at_k,
    ranking_loss,
)

__all__ = [
    "average_precision",
    "coverage",
    "coverage_error",
    "f1_score",
    "hamming_loss",
    "instance_auc",
    "instance_f1",
    "label_ranking_average_precision_score",
    "label_ranking_loss",
    "macro_auc",
    "macro_f1",
    "micro_auc",
    "micro_f1",
    "ndcg_score",
    "one_error",
    "precision_at_k",
    "r2",
    "ranking_loss",
    "rmse",
    "roc_auc_score",
]
