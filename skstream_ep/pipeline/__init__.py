"""A scikit-learn pipeline that goes on learning."""
