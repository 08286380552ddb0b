"""Reading tables from files, and saving and loading models."""
