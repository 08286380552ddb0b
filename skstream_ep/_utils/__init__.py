"""Compiling, joblib, random numbers, fast maths, and other libraries' private names."""
