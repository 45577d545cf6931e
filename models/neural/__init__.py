"""The torch networks, and the scorer that serves them."""
