"""The models whose opinions the default classifier pools, and the rows that they learn from."""
