from .delimited import Table

__all__ = ["Table"]
