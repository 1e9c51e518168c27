"""A refit of every axis to the rows, and a forecast of one period, in statsmodels."""
import warnings

import numpy as np
from statsmodels.tsa.ar_model import AutoReg
from statsmodels.tsa.statespace.sarimax import SARIMAX

from common import respond, measure_seconds

warnings.simplefilter("ignore")


def sarimax(case, period):
    """The multiplicative, stationary model that tellwatt fits."""
    axes, period = np.array(case["rows"]).T, int(period)

    def refit():
        for y in axes:
            model = SARIMAX(y - y.mean(), order=(1, 0, 0), seasonal_order=(1, 0, 0, period))
            model.fit(disp=False, cov_type="none").forecast(period)

    return measure_seconds(refit)


def autoreg(case, period):
    """Least squares on the same lags: the fastest way in statsmodels, but not held stationary."""
    axes, period = np.array(case["rows"]).T, int(period)
    return measure_seconds(lambda: [AutoReg(y, lags=[1, period, period + 1]).fit().forecast(period) for y in axes])


respond(sarimax=sarimax, autoreg=autoreg)
