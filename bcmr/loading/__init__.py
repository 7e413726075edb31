"""Opens whatever holds a model, as the right kind of model."""
