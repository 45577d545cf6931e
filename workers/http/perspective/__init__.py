"""A stand-in for the Perspective API."""
