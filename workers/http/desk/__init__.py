"""The moderators' desk: the pages under /desk."""
