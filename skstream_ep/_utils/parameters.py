"""The ranges that parameters share, in the form of scikit-learn's constraints."""

from numbers import Integral, Real

from sklearn.utils._param_validation import HasMethods, Interval, RealNotInt, StrOptions

__all__ = ["HasMethods", "Interval", "RealNotInt", "StrOptions"]

COUNT = Interval(Integral, 1, None, closed="left")
POSITIVE = Interval(Real, 0, None, closed="neither")
NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
FRACTION = Interval(Real, 0, 1, closed="both")
OPEN_FRACTION = Interval(Real, 0, 1, closed="neither")
N_JOBS = [COUNT, Interval(Integral, None, -1, closed="right"), None]
CLASSIFIER = [HasMethods(["fit", "predict"]), None]
