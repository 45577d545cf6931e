"""What runs: policy, history, the moderator and its doors."""
