"""The whole pipeline, with nothing to install."""
