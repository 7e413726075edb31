"""What review sites write where a guest wrote nothing."""

import re

_WRITING = r"(written |text |further |additional )?(comments?|reviews?|feedback|text)"
_WRITER = r"(the|this) (guest|user|reviewer|customer|travell?er|buyer)"
_FORMS = [
    rf"(there (is|are) )?no {_WRITING}( (is|are|was|were))?( (available|provided|given|left|written|entered))?"
    r"( for this \w+)?",
    rf"{_WRITER} (did not|didn['’]t|has not|hasn['’]t) (leave|left|write|written|provide)( a| any)? {_WRITING}"
    r"(, and has left just a rating)?",
    rf"{_WRITER} (left|wrote|provided) no {_WRITING}",
    rf"{_WRITER} (only left|left only) a rating",
    r"no (negative|positive)",
]
_PLACEHOLDER = re.compile(rf"(?i)\s*[(\[]?({'|'.join(_FORMS)})[.)\]]*\s*")
# Quick tests that spare nearly every cell the whole pattern. Arrow compiles its own for every block, so that is short.
LONGEST = 90
FIRST_BYTES = list(b" ([nNtT")
OPENING = rf"(?i)^\s*[(\[]?(no |there (is|are) no |{_WRITER} )"


def is_placeholder(cell: str) -> bool:
    return len(cell) <= LONGEST and bool(_PLACEHOLDER.fullmatch(cell))
