"""Past comments: dumps, replay, tuning and the report."""
