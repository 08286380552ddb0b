"""The default model: experts with memories of several lengths, pooled by their record."""
