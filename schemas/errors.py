class UserError(Exception):
    """A mistake in settings, input or services. The message is one line, for the user."""
