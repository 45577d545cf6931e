"""What every door shares: from a decoded document to its verdict."""
