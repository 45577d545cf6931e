"""Text preparation, the same for training and serving and for every model."""
