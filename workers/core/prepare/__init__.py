"""From a decoded document to a comment, and from its text to what a reader sees."""
