"""What crosses a boundary: messages and settings."""
