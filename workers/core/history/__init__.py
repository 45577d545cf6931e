"""Each author's record: stores keep entries, and `record` says what they mean."""
