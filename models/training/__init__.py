"""Fitting a recipe to labelled comments."""
