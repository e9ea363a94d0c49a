class InputError(ValueError):
    """What the user gave cannot be used. The message names the cause, and nothing has changed."""
