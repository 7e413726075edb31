"""What review sites write where a guest wrote nothing."""

_WRITING = r"(written |text |further |additional )?(comments?|reviews?|feedback|text)"
_WRITER = r"(the|this) (guest|user|reviewer|customer|travell?er|buyer)"
_FORMS = [
    rf"(there (is|are) )?no {_WRITING}( (is|are|was|were))?( (available|provided|given|left|written|entered))?"
    r"( for this \w+)?",
    rf"{_WRITER} (did not|didn't|didn’t|has not|hasn't) (leave|left|write|written|provide)( a| any)? {_WRITING}",
    rf"{_WRITER} (left|wrote|provided) no {_WRITING}",
    rf"{_WRITER} (only left|left only) a rating",
    r"the user didn't write a review, and has left just a rating",
    r"no (negative|positive)",
]
# For Python's and Arrow's regular expressions alike. It matches a whole cell.
PLACEHOLDER = rf"(?i)^\s*[(\[]?({'|'.join(_FORMS)})[.)\]]*\s*$"
