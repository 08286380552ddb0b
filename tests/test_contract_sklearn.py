"""Promise 1: scikit-learn's own checks."""

from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from tests.contract import CLASSIFIERS, every_classifier


def expected_failures(model):
    reason = "It shuffles the weighted rows, and learning depends on order and on row counts."
    forms = [] if type(model).__name__ == "C45Classifier" else ["dense", "sparse"]
    return {f"check_sample_weight_equivalence_on_{form}_data": reason for form in forms}


@parametrize_with_checks([kind() for kind in CLASSIFIERS], expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


@every_classifier
def test_feature_names(kind):
    check_dataframe_column_names_consistency(kind.__name__, kind())
