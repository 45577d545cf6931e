"""The queue of comments that await a moderator, and what becomes of their rulings."""
