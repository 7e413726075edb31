"""The default vote as docs/method.md states it, slowly. Its constants are written out, so that changing one fails."""

import math
from collections import Counter, defaultdict

import numpy as np
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from tests import reference
from tests.reference import ENGLISH, NEGATORS, STOPWORDS, sentences_of, words_of

VALENCES = SentimentIntensityAnalyzer().lexicon


def occurrences(rows):
    """By phrase and class: counts, and sums of emphasis. The phrase () stands for all words."""
    counts, sums = defaultdict(Counter), defaultdict(Counter)
    for sentence, side, review_words in reference.counted_sentences(rows):
        for phrase in [*reference.phrases(sentence), *[()] * len(words_of(sentence))]:
            counts[phrase][side] += 1
            sums[phrase][side] += reference.emphasis(sentence, review_words)
    return counts, sums


class Counts:
    def __init__(self, rows):
        self.counts, self.sums = occurrences(rows)
        self.share, self.emphasised = (table[()][1] / table[()].total() for table in (self.counts, self.sums))
        self.mean_emphasis = self.sums[()].total() / self.counts[()].total()

    def _size(self, phrase, counts, sums):
        positive, negative = sums[1] / self.mean_emphasis, sums[0] / self.mean_emphasis
        odds = (positive + 5 * self.emphasised) / (negative + 5 * (1 - self.emphasised))
        ratio = math.log(odds * (1 - self.emphasised) / self.emphasised)
        words = [word.lstrip("~") for word in phrase if word != "*"]
        is_bare_negator = set(words) & set(NEGATORS) and set(words) <= {*NEGATORS, *STOPWORDS}
        share = {1: 1, 2: 0.75, 3: 0.4}[len(phrase)] * (0.5 if is_bare_negator else 1)
        return share * ratio * abs(ratio) * (positive + negative) / counts.total()

    def weight(self, phrase):
        counts = self.counts[phrase]
        if counts.total() < 5:
            return 0
        weight = self._size(phrase, counts, self.sums[phrase])
        return weight if weight * reference.side(counts[1], counts[0], self.share) > 0 else 0

    def without(self, row):
        """The weights that score a training review: less its own counts, and significant with one more against."""
        own_counts, own_sums = occurrences([row])

        def weight(phrase):
            if not self.weight(phrase) or min(self.counts[phrase][side] for side in (0, 1)) >= 256:
                return self.weight(phrase)
            counts = self.counts[phrase] - own_counts[phrase]
            stays = reference.side(counts[1], counts[0] + 1, self.share) > 0
            stays |= reference.side(counts[1] + 1, counts[0], self.share) < 0
            is_kept = counts.total() >= 5 and (stays or counts.total() >= 2048)
            return self._size(phrase, counts, self.sums[phrase] - own_sums[phrase]) if is_kept else 0

        return weight


def listed_weight(slot, counted):
    word, is_negated = slot.lstrip("~"), slot.startswith("~")
    valence = 0 if word in NEGATORS or word in STOPWORDS else VALENCES.get(word, 0)
    prior = valence * (-1 if is_negated else 1) * (2.25 if valence > 0 else 3.5)
    agreement = math.copysign(math.sqrt(abs(counted)), counted * prior)
    return prior * np.clip(1 + agreement / 2 if is_negated else 0.5 + agreement, 0, 1)


def weighed_phrases(text):
    """Each phrase, with its factor for contrast and for the text's length."""
    for sentence in sentences_of(text):
        contrasts = [place for place, word in enumerate(words_of(sentence)) if word in ENGLISH.contrasts]
        place = 0
        for clause in map(reference.marked, sentence.split(",")):
            for start in range(len(clause)):
                factor = (1 if not contrasts else 0.5 if place < contrasts[-1] else 1.5) / math.sqrt(
                    len(words_of(text))
                )
                window, place = clause[start : start + 3], place + 1
                for phrase in {tuple(window[:1]), tuple(window[:2]), tuple(window)}:
                    yield phrase, factor
                if len(window) == 3:
                    yield (window[0], "*", window[2]), factor


def review_share(text):
    length = len(words_of(text)) * (2 if len(sentences_of(text)) > 1 else 1)
    return np.clip((length - 20) / (80 - 20), 0, 1)


def score(text, weight, balance=1):
    """Of a model of counts alone."""
    parts = [
        factor * part
        for phrase, factor in weighed_phrases(text)
        for part in (weight(phrase), listed_weight(phrase[0], weight(phrase)) if len(phrase) == 1 else 0)
    ]
    return sum(part * (1 + (balance - 1) * review_share(text) if part < 0 else 1) for part in parts)


def added_score(text, weight, smaller_class):
    """What the counts add to the built-in model's score for a short sentence."""
    weights = [(weight(phrase), factor) for phrase, factor in weighed_phrases(text)]
    added = sum(factor * (0.07 * own + 0.15 * math.copysign(math.sqrt(abs(own)), own)) for own, factor in weights)
    return added * smaller_class / (smaller_class + 400)


def band(rows, counts):
    leaning = [[], []]
    for row in set(rows):
        side, weight = int(row[1] > 3), counts.without(row)
        scores = (score(sentence, weight) * (1 if side else -1) for sentence in dict.fromkeys(sentences_of(row[0])))
        leaning[side] += [value for value in scores if value > 0]
    return -min(np.quantile(leaning[0], 0.2), 1.75), min(np.quantile(leaning[1], 0.28), 1.75)
