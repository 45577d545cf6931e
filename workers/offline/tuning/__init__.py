"""Chooses thresholds, and shows what they would change, from the stored scores of a replay."""
