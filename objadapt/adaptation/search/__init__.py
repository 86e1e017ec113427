"""`ObjectiveSearch`: duels between an estimator's models, judged on held-out rows."""

from objadapt.adaptation.search._estimator import ObjectiveSearch as ObjectiveSearch
