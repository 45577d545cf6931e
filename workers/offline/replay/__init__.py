"""Replaying historical comments from files."""
