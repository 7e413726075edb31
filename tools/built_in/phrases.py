"""Gives each phrase its lean and its opinion, and keeps those that matter most."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix
from scipy.special import softmax

from bcmr.model.counting import words_of
from bcmr.model.vote import word_factors
from bcmr.patterns.method import Method
from bcmr.patterns.phrases import GAPPED, PAIR, SHAPES, TRIPLE, WORD, PhraseCounts, pack, unpack
from bcmr.patterns.vocabulary import word_marks
from bcmr.patterns.weights import Scales
from bcmr.patterns.word_list import valences_by_id
from bcmr.runtime.arrays import offsets_of
from bcmr.runtime.hashing import Numbering, mix
from bcmr.text.texts import from_strings
from bcmr.text.tokeniser import Tokens, tokenise
from bcmr.training.weigh import weights_of
from tools.built_in.regression import Problem, Solution, solve
from tools.built_in.reviews import Counted, Vocabulary, count_phrases
from tools.built_in.sentences import WRITTEN, Examples

PHRASES = 342_000  # as many as fit in 8 MB
_LEAST_SENTENCES, _LEAST_OCCURRENCES = 5, 10  # for a weight of its own; for one from its counts alone
_SHAPE_SCALES = np.array([1, 0.7, 0.4, 0.4])
_VARIANCES = np.array([0.75, 2.25])  # of a word's own lean and opinion
_EMOJI_OPINION = 3.5
_SECOND_OPINION = 0.5  # the weight of our own first fit, beside the teacher's
_STEPS = 60


class Table(NamedTuple):
    counts: PhraseCounts
    leans: np.ndarray
    opinions: np.ndarray
    base: np.ndarray
    base_rate: float


def _shapes(keys: np.ndarray) -> np.ndarray:
    _, second, third = unpack(keys)
    return np.where(third, np.where(second, TRIPLE, GAPPED), np.where(second, PAIR, WORD))


def _features(counted: Counted, chosen: np.ndarray, vocabulary: Vocabulary, method: Method) -> np.ndarray:
    """Each shape's counted weight and its root, and the word list's valence, negated and not; each by its sign."""
    counts = counted.counts.take(chosen)
    scales = Scales(counted.rates, method.weights, word_marks(vocabulary.hashes, method.language))
    weights, shapes, slots = weights_of(counts, scales, method.counting), _shapes(counts.keys), unpack(counts.keys)[0]
    roots = np.sign(weights) * np.sqrt(np.abs(weights))
    valences = valences_by_id(vocabulary.hashes, method.language)[slots >> 1] * (shapes == WORD)
    columns = [values * (shapes == shape) for shape in range(SHAPES) for values in (weights, roots)]
    columns += [valences * (slots & 1 == is_negated) for is_negated in (0, 1)]
    return np.column_stack([part(column, 0) for column in columns for part in (np.maximum, np.minimum)])


def _matrix(tokens: Tokens, keys: np.ndarray, vocabulary: Vocabulary, method: Method) -> csr_matrix:
    """Sentences by phrases: the factor with which each phrase enters the score."""
    numbering = Numbering(len(keys))
    numbering.add(mix(keys))
    columns = numbering.add(mix(vocabulary.keys_of(tokens)))
    factors = np.repeat(word_factors(words_of(tokens), tokens.text_offsets, method.vote).astype(np.float32), SHAPES)
    is_known = columns < len(keys)
    offsets = offsets_of(is_known)[SHAPES * tokens.text_word_offsets]
    return csr_matrix((factors[is_known], columns[is_known], offsets), (len(offsets) - 1, len(keys)))


def _lengths(tokens: Tokens) -> np.ndarray:
    words = np.maximum(np.diff(tokens.text_word_offsets), 1)
    return np.column_stack([np.ones(len(words)), np.log(words), words**-0.5])


def _problem(matrix: csr_matrix, lengths: np.ndarray, examples: Examples) -> Problem:
    shares = examples.weights @ examples.targets
    targets = examples.targets * shares.mean() / shares  # so that the classes weigh equally
    totals = targets.sum(axis=1)
    return Problem(
        matrix.indptr, matrix.indices, matrix.data, lengths, targets / totals[:, None], examples.weights * totals
    )


def _emoji(vocabulary: Vocabulary, method: Method) -> dict[int, float]:
    """By key: the lean from the written table. A negator does not turn an emoji around."""
    leans = {}
    for lean, emoji in WRITTEN["emoji"].items():
        ids = vocabulary.ids_of(tokenise(from_strings([emoji]), method.language).hashes).astype(np.int64)
        leans |= dict.fromkeys(pack(np.append(2 * ids, 2 * ids + 1), 0, 0).tolist(), float(lean))
    return leans


def fit_table(
    examples: Examples, texts: list[str], classes: np.ndarray, vocabulary: Vocabulary, method: Method
) -> Table:
    tokens, emoji = tokenise(from_strings(examples.texts), method.language), _emoji(vocabulary, method)
    emoji_keys = np.array(list(emoji))
    everything, unlabelled = count_phrases(texts, classes, vocabulary, tokens, emoji_keys, method)
    keys, occurrences = everything.counts.keys, everything.counts.negative + everything.counts.positive
    matrix = _matrix(tokens, keys, vocabulary, method)
    sentences = np.bincount(matrix.indices, minlength=len(keys))

    lengths, everyone = _lengths(tokens), np.arange(len(examples.texts))

    def fitted(chosen: np.ndarray, rows: np.ndarray, targets: np.ndarray) -> Solution:
        own = matrix[rows][:, chosen]
        is_free = np.bincount(own.indices, minlength=len(chosen)) >= _LEAST_SENTENCES
        variances = np.outer((_SHAPE_SCALES[_shapes(keys[chosen])] * is_free) ** 2, _VARIANCES)
        problem = _problem(own, lengths[rows], examples._replace(targets=targets[rows], weights=examples.weights[rows]))
        return solve(problem, _features(unlabelled, chosen, vocabulary, method), variances, _STEPS)

    def values_of(solution: Solution, chosen: np.ndarray, counted: Counted) -> np.ndarray:
        return _features(counted, chosen, vocabulary, method) @ solution.shared + solution.own

    chosen, targets = (
        np.flatnonzero((sentences >= _LEAST_SENTENCES) | (occurrences >= _LEAST_OCCURRENCES)),
        examples.targets,
    )
    if examples.is_teachers.any():
        # The teacher never saw the stars, and takes "spotless" for a complaint. So a fit without it has a say too.
        first = fitted(chosen, everyone[~examples.is_teachers], targets)
        leans, opinions = (matrix[:, chosen] @ values_of(first, chosen, unlabelled)).T
        opinions = opinions + lengths @ first.base
        logits = _SECOND_OPINION * np.column_stack([opinions - leans, 0 * leans, opinions + leans])
        targets = np.where(examples.is_teachers[:, None], softmax(np.log(targets + 0.005) + logits, axis=1), targets)
    values = values_of(fitted(chosen, everyone, targets), chosen, everything)
    importance = (values**2 @ [1, 0.5]) * (sentences[chosen] + occurrences[chosen] / 4)
    chosen = np.union1d(chosen[np.argsort(-importance, kind="stable")[:PHRASES]], np.searchsorted(keys, emoji_keys))
    final = fitted(chosen, everyone, targets)
    # The fit suits the counts that it saw, and the full counts know more: each gets half.
    values = (values_of(final, chosen, unlabelled) + values_of(final, chosen, everything)) / 2
    values[np.searchsorted(keys[chosen], emoji_keys)] = [(lean, _EMOJI_OPINION) for lean in emoji.values()]
    return Table(everything.counts.take(chosen), *values.T, final.base, everything.rates.positive_share)
