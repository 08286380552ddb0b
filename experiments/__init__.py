"""The papers' experiments and the benchmarks. Run each as ``python -m experiments.NAME``."""
