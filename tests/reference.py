"""A slow, obviously right counter, for texts of plain words, commas and full stops."""

import functools
import itertools
import math
from collections import Counter, defaultdict

from scipy.stats import binom

from bcmr.text.language import shipped_language

ENGLISH = shipped_language()
CONJUNCTIONS, NEGATORS = ENGLISH.conjunctions + ENGLISH.contrasts, ENGLISH.negators + ENGLISH.contractions
INTENSIFIERS, PERSONS, STOPWORDS = ENGLISH.intensifiers, ENGLISH.persons, ENGLISH.stopwords


def sentences_of(text):
    return [sentence.strip() for sentence in text.split(".") if sentence.strip()]


def words_of(text):
    return tuple(text.replace(",", " ").replace(".", " ").split())


def counted_sentences(rows):
    """Each sentence that counts, with its class and its review's length."""
    seen = set()
    for text, stars in rows:
        review = (words_of(text), stars > 3)
        if stars == 3 or (review in seen and len(review[0]) >= 20):
            continue
        seen.add(review)
        said = set()
        for sentence in sentences_of(text):
            if words_of(sentence) not in said:
                said.add(words_of(sentence))
                yield sentence, int(stars > 3), len(review[0])


@functools.cache
def side(positive, negative, rate):
    total = positive + negative
    if binom.sf(positive - 1, total, rate) <= 0.05:
        return 1
    return -1 if binom.cdf(positive, total, rate) <= 0.05 else 0


def private_words(rows):
    """Those in fewer than three different reviews."""
    different = {words_of(text) for text, stars in rows if stars != 3}
    reviews = Counter(word for review in different for word in set(review))
    return {word for word, count in reviews.items() if count < 3}


def sentence_patterns(sentence, private=()):
    choices = [["_"] if word in STOPWORDS else ["*"] if word in private else [word, "*"] for word in words_of(sentence)]
    return [pattern for pattern in itertools.product(*choices) if set(pattern) - {"_", "*"}]


def paper_index(rows):
    """For each significant pattern: its positive count, negative count and vote."""
    counts, lengths, private = defaultdict(Counter), defaultdict(Counter), private_words(rows)
    for sentence, is_positive, _ in counted_sentences(rows):
        lengths[len(words_of(sentence))][is_positive] += 1
        for pattern in sentence_patterns(sentence, private):
            counts[pattern][is_positive] += 1
    rates = {length: count[1] / count.total() for length, count in lengths.items()}
    index = {
        pattern: (count[1], count[0], side(count[1], count[0], rates[len(pattern)]))
        for pattern, count in counts.items()
    }
    return {pattern: entry for pattern, entry in index.items() if entry[2]}


def paper_vote(index, text):
    return sum(
        index[pattern][2]
        for sentence in sentences_of(text)
        for pattern in sentence_patterns(sentence)
        if pattern in index
    )


def marked(clause):
    words, reach = [], 0
    for word in clause.split():
        reach = 0 if word in CONJUNCTIONS else reach
        words.append("~" + word if reach > 0 else word)
        reach = 4 if word in NEGATORS else reach - 1
    return words


def phrases(sentence):
    for words in map(marked, sentence.split(",")):
        yield from ((word,) for word in words)
        yield from itertools.pairwise(words)
        for first, second, third in zip(words, words[1:], words[2:], strict=False):
            yield from ((first, second, third), (first, "*", third))


def emphasis(sentence, review_words):
    words = words_of(sentence)
    weight = (3 if set(words) & set(INTENSIFIERS) else 1) / (1 + sum(word in PERSONS for word in words))
    return max(math.floor(1024 * weight / (len(words) ** 0.75 * review_words**0.25) + 0.5), 1)


def phrase_index(rows, has_slot):
    """For each kept phrase: its positive count and negative count."""
    counts, sums, words, word_sums = defaultdict(Counter), defaultdict(Counter), Counter(), Counter()
    for sentence, is_positive, review_words in counted_sentences(rows):
        weight = emphasis(sentence, review_words)
        words[is_positive] += len(words_of(sentence))
        word_sums[is_positive] += len(words_of(sentence)) * weight
        for phrase in phrases(sentence):
            counts[phrase][is_positive] += 1
            sums[phrase][is_positive] += weight
    kept = {}
    for phrase, count in counts.items():
        lean = side(count[1], count[0], words[1] / words.total()) * (
            sums[phrase][1] * word_sums[0] - sums[phrase][0] * word_sums[1]
        )
        if count.total() >= 5 and lean > 0 and all(word == "*" or has_slot(word.lstrip("~")) for word in phrase):
            kept[" ".join(phrase)] = (count[1], count[0])
    return kept
