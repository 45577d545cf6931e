"""Measuring models on labelled comments."""
