"""The one-class SVM of scikit-learn. The settings are its own: gamma, nu and tol."""
import numpy as np
from sklearn.svm import OneClassSVM

from common import respond, measure_seconds


def decide(case, **settings):
    return OneClassSVM(**settings).fit(case["rows"]).decision_function(case["probes"])


def fit(case, **settings):
    rows = np.array(case["rows"])
    return measure_seconds(lambda: OneClassSVM(**settings).fit(rows))


def score(case, **settings):
    """All probes in one call, which is far faster than one at a time as they arrive."""
    machine, probes = OneClassSVM(**settings).fit(case["rows"]), np.array(case["probes"])
    return measure_seconds(lambda: machine.decision_function(probes))


respond(decide=decide, fit=fit, score=score)
