"""The one exception that users are meant to see."""


class BcmrError(Exception):
    """A problem with the input or the surroundings. The message names the cause and the remedy."""
