"""The English words that the tokeniser treats specially, as a table that kernels can probe."""

import numpy as np

from bcmr.runtime.arrays import Ints
from bcmr.runtime.hashing import hash_words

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

NEGATION_REACH = 4

_CONTRACTIONS = """ain't aren't can't couldn't didn't doesn't don't hadn't hasn't haven't isn't mustn't needn't
    shouldn't wasn't weren't won't wouldn't""".split()
NEGATORS = [
    *_CONTRACTIONS,
    *"not n't no never none nothing nobody nowhere neither nor cannot without hardly barely".split(),
]
CONTRASTS = "but however yet".split()
CONJUNCTIONS = [*CONTRASTS, *"and although though because while whereas except".split()]
STOPWORDS = """a an the this that these those i me my mine myself we us our ours ourselves you your yours yourself
    he him his himself she her hers herself it its itself they them their theirs themselves
    i'm i've i'd i'll we're we've we'd we'll you're you've you'd you'll he's she's it's that's there's
    they're they've they'd they'll am is are was were be been being have has had having do does did doing
    will would shall should can could may might of at by for with about into through during to from in on
    and or if as because while than then so such there here what which who whom when where how""".split()
INTENSIFIERS = "very so really extremely too absolutely quite pretty".split()
PERSONS = "i we he she they me us him her them".split()
_ABBREVIATIONS = "mr mrs ms dr prof st mt jr sr vs approx incl ave blvd".split()
_DOMAINS = "com net org edu gov info io co uk de fr ca au html htm php jpg pdf".split()

_TRAITS = {
    STOPWORD: STOPWORDS,
    NEGATOR: NEGATORS,
    CONJUNCTION: CONJUNCTIONS,
    CONTRAST: CONTRASTS,
    INTENSIFIER: INTENSIFIERS,
    PERSON: PERSONS,
    ABBREVIATION: _ABBREVIATIONS,
    DOMAIN: _DOMAINS,
    URL_START: ["http", "https", "www"],
    LACKS_APOSTROPHE: [word.replace("'", "") for word in _CONTRACTIONS],
}
SPECIAL_SLOTS = 4096


def special_words() -> Ints:
    """Open addressing: a word's hash, then its traits."""
    table = np.zeros((SPECIAL_SLOTS, 2), np.int64)
    for trait, words in _TRAITS.items():
        for key in hash_words(words).tolist():
            slot = key % SPECIAL_SLOTS
            while table[slot, 0] not in (0, key):
                slot = (slot + 1) % SPECIAL_SLOTS
            table[slot] = key, table[slot, 1] | trait
    return table.ravel()
