"""Block ensembles for streams with a rare class."""
