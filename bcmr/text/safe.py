"""Keeps users' text from acting on a terminal."""

import re

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, keep: str = "") -> str:
    """Line breaks become spaces, and other control characters are shown as escapes."""

    def shown(match: re.Match[str]) -> str:
        return match[0] if match[0] in keep else " " if match[0] in "\n\r\t" else ascii(match[0])[1:-1]

    return _CONTROL.sub(shown, text)
