"""Background work with a model."""
