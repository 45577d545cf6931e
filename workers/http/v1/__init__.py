"""douse's own HTTP API."""
