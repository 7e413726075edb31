"""What the tokeniser knows about a word, as bits."""

# Marks of a word in its sentence.
NEGATED = 1
STOPWORD = 2
CLAUSE_START = 4
NEGATOR = 8
CONJUNCTION = 16
CONTRAST = 32
INTENSIFIER = 64
PERSON = 128
# Traits that only the tokeniser needs.
ABBREVIATION = 1 << 8
DOMAIN = 1 << 9
URL_START = 1 << 10
LACKS_APOSTROPHE = 1 << 11
COMPARING_NEGATOR = 1 << 12
DEGREE = 1 << 13
GROUP = 1 << 14
GROUP_PREFIX = 1 << 15
TRAILING_NEGATOR = 1 << 16
AUXILIARY = 1 << 17
NEGATION_OPENER = 1 << 18
PAIRED_NEGATOR = 1 << 19
ELISION = 1 << 20
COMPOUND = 1 << 21
COMPOUND_START = 1 << 22
