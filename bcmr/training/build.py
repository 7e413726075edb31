"""Stage 6. In: the merged shards. Out: a counting model's files, with its neutral band fitted."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any

import numpy as np

from bcmr.count.merge import word_tables
from bcmr.count.partition import phrase_vocabulary, sample_rows
from bcmr.count.pipeline import Counts
from bcmr.engine import shards
from bcmr.engine.stages import total
from bcmr.index.publish import Draft
from bcmr.index.search import Words
from bcmr.model.scorer import Scorer
from bcmr.model.vote import TESTED_TOTALS
from bcmr.patterns import sentences
from bcmr.patterns.significance import bounds
from bcmr.runtime.arrays import Floats, Ints, offsets_of
from bcmr.runtime.hashing import mix
from bcmr.runtime.threads import map_ahead
from bcmr.text.words import STOPWORDS

_DIGESTED = [
    "word_hashes",
    "spellings",
    "phrase_keys",
    "phrase_counts",
    "group_keys",
    "group_offsets",
    "node_keys",
    "nodes",
    "node_words",
]
# Mild remarks read as neutral more often in good reviews than in bad ones.
_NEGATIVE_QUANTILE, _POSITIVE_QUANTILE = 0.2, 0.28
# In a corpus with no neutral sentences the quantile would land among plain opinions.
_WIDEST_BAND = 1.75
_BALANCE_REVIEWS = 100
_BALANCES = 2 ** np.linspace(-1, 1.5, 41)
_LISTED_WORDS_TO_JUDGE, _LISTED_AGREEMENT = 30, 0.68
_FIT_WORDS = 1 << 16


def _uses_word_list(counts: Counts) -> bool:
    """Not where the classes are something other than sentiment, such as a topic against the rest."""
    agreeing, disagreeing = total(counts.phrases, "listed")
    return bool(
        agreeing + disagreeing < _LISTED_WORDS_TO_JUDGE or agreeing >= _LISTED_AGREEMENT * (agreeing + disagreeing)
    )


def _write_words(draft: Draft, counts: Counts) -> None:
    vocabulary = phrase_vocabulary(counts.survey.vocabulary)
    draft.append("word_hashes", vocabulary)
    draft.add_directory("word_directory", of="word_hashes")
    marks, valences = word_tables(vocabulary)
    draft.append("word_marks", marks)
    draft.append("valences", valences * _uses_word_list(counts))
    for frame in map(shards.frame_of, counts.spellings):
        draft.append("spelled_hashes", frame["hashes"])
        draft.append_offsets("spelling_offsets", frame["lengths"], of="spellings")
        draft.append("spellings", frame["spellings"])
    for frame in counts.survey.fingerprints.frames():
        draft.append("fingerprints", frame["keys"])


def _write_phrases(draft: Draft, counts: Counts) -> None:
    fits_32_bits = max(shard.facts["largest"] for shard in counts.phrases) < 1 << 32
    for frame in map(shards.frame_of, counts.phrases):
        draft.append("phrase_keys", frame["keys"])
        draft.append("phrase_counts", frame["counts"].astype(np.uint32 if fits_32_bits else np.int64))
        draft.append("phrase_weights", frame["weights"])
    draft.add_directory("phrase_directory", of="phrase_keys")
    draft.append("bounds", bounds(np.arange(1, TESTED_TOTALS + 1), counts.rates.positive_share, counts.settings.alpha))


def _write_tree(draft: Draft, counts: Counts) -> int:
    kept = 0
    for frame in counts.tree.frames():
        nodes = frame["nodes"].reshape(-1, sentences.NODE_WIDTH).copy()
        nodes[:, sentences.WORDS] += draft.length("node_words")
        kept += int(np.count_nonzero(nodes[:, sentences.SIGN]))
        draft.append("group_signatures", frame["group_signatures"])
        draft.append("group_keys", mix(frame["group_signatures"]))
        draft.append_offsets("group_offsets", frame["group_sizes"], of="node_keys")
        draft.append("node_keys", frame["node_keys"])
        draft.append("nodes", nodes)
        draft.append("node_words", frame["node_words"])
    draft.add_directory("group_directory", of="group_keys")
    draft.append("base_rates", counts.base_rates)
    return kept


def _score_sample(scorer: Scorer, sample: shards.Frame) -> list[Floats]:
    """Held-out scores of each sentence, and of each review with a balance of 1 and of 2."""
    review_offsets = offsets_of(sample["review_lengths"])
    words = Words(sample["words"], sample["marks"], offsets_of(sample["sentence_lengths"]))
    matches = scorer.match_held_out(words, review_offsets, sample["classes"], sample["emphasis"])
    units = (np.arange(review_offsets[-1] + 1), 1.0), (review_offsets, 1.0), (review_offsets, 2.0)
    return [scorer.scores(matches, offsets, balance=balance) for offsets, balance in units]


def _band_edge(scores: Floats, quantile: float) -> float:
    leaning = scores[scores > 0]
    return min(float(np.quantile(leaning, quantile)), _WIDEST_BAND) if len(leaning) else 0.0


def _fit_balance(even: Floats, doubled: Floats, classes: Ints) -> float:
    """The scale for negative evidence that gives whole reviews the least balanced error, smoothed."""
    if np.bincount(classes[doubled != even], minlength=2).min() < _BALANCE_REVIEWS:
        return 1.0
    margins = (even + np.outer(_BALANCES - 1, doubled - even)) * (2 * classes - 1)
    errors = 1 - np.tanh(margins / (0.1 * np.abs(margins).mean(axis=1, keepdims=True)))
    balanced = sum(errors[:, classes == side].mean(axis=1) for side in (0, 1))
    return float(_BALANCES[np.argmin(np.round(balanced, 9) + 1e-6 * np.abs(np.log(_BALANCES)))])


def _fit(scorer: Scorer, counts: Counts, threads: int) -> dict[str, Any]:
    sample = counts.sample.joined()
    chosen = np.unique(sample["contents"] + sample["classes"], return_index=True)[1]
    pieces = np.array_split(chosen, len(sample["words"]) // _FIT_WORDS + 1)
    scored = map_ahead(lambda piece: _score_sample(scorer, sample_rows(sample, piece)), pieces, threads)
    sentence_scores, even, doubled = map(np.concatenate, zip(*scored, strict=True))
    classes = sample["classes"][chosen]
    is_positive = np.repeat(classes, sample["review_lengths"][chosen]) == 1
    band = [
        -_band_edge(-sentence_scores[~is_positive], _NEGATIVE_QUANTILE),
        _band_edge(sentence_scores[is_positive], _POSITIVE_QUANTILE),
    ]
    return {"band": band, "balance": _fit_balance(even, doubled, classes)}


def build(draft: Draft, counts: Counts) -> dict[str, Any]:
    """Fills the draft. Gives this method's part of `info`."""
    settings = asdict(counts.settings)
    draft.manifest |= {"settings": settings, "rates": list(counts.rates)}
    with ThreadPoolExecutor(min(counts.workers, 3)) as pool:
        tree = pool.submit(_write_tree, draft, counts)
        list(pool.map(lambda write: write(draft, counts), (_write_phrases, _write_words)))
        sentence_patterns = tree.result()
        digest = pool.submit(draft.digest, {**settings, "stopwords": STOPWORDS}, _DIGESTED)
        draft.manifest |= _fit(Scorer(draft.open()), counts, min(counts.workers, 4))
    thinned = np.array([group for shard in counts.trees for group in shard.facts["thinned"]], np.int64).reshape(-1, 2)
    phrase_patterns = int(total(counts.phrases, "kept"))
    return {
        "patterns": phrase_patterns + sentence_patterns,
        "phrase_patterns": phrase_patterns,
        "sentence_patterns": sentence_patterns,
        "vocabulary": len(shards.frame_of(counts.survey.vocabulary)["hashes"]),
        "dropped_words": counts.survey.vocabulary.facts["dropped"],
        "thinned_groups": [
            {"length": length, "min_support": support}
            for length, support in zip(
                sentences.lengths_of(thinned[:, 0]).tolist(), thinned[:, 1].tolist(), strict=True
            )
        ],
        "uses_word_list": _uses_word_list(counts),
        "base_rate": counts.rates.positive_share,
        "digest": digest.result(),
    }
