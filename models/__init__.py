"""Text in, scores out: text preparation, architectures, training, evaluation and weights."""
