"""Stage 6. In: the merged shards. Out: a counting model's files, with its neutral band fitted."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from bcmr.count.pipeline import Counts
from bcmr.engine import shards
from bcmr.engine.shards import Shard
from bcmr.engine.stages import total
from bcmr.index.publish import Draft
from bcmr.model.scorer import Scorer
from bcmr.patterns import sentences
from bcmr.patterns.method import Fitting
from bcmr.patterns.significance import bounds
from bcmr.patterns.vocabulary import word_marks
from bcmr.patterns.weights import Scales
from bcmr.patterns.word_list import valences_by_id
from bcmr.runtime.arrays import Bytes, Float32s, records
from bcmr.runtime.hashing import mix
from bcmr.training.fit import fit
from bcmr.training.weigh import Weigher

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


def _uses_word_list(phrases: list[Shard], fitting: Fitting) -> bool:
    """Not where the classes are something other than sentiment, such as a topic against the rest."""
    agreeing, disagreeing = total(phrases, "listed")
    judged = agreeing + disagreeing
    return bool(judged < fitting.listed_words or agreeing >= fitting.listed_agreement * judged)


def _write_words(draft: Draft, counts: Counts, marks: Bytes, valences: Float32s) -> None:
    draft.append("word_hashes", counts.vocabulary)
    draft.add_directory("word_directory", of="word_hashes")
    draft.append("word_marks", marks)
    draft.append("valences", valences)
    for frame in map(shards.frame_of, counts.spellings):
        draft.append("spelled_hashes", frame["hashes"])
        draft.append_offsets("spelling_offsets", frame["lengths"], of="spellings")
        draft.append("spellings", frame["spellings"])
    for frame in counts.survey.fingerprints.frames():
        draft.append("fingerprints", frame["keys"])


def _write_phrases(draft: Draft, counts: Counts, phrases: list[Shard]) -> None:
    kind = np.uint32 if max(shard.facts["largest"] for shard in phrases) < 1 << 32 else np.int64
    names = "phrase_negative", "phrase_positive", "negative_emphasis", "positive_emphasis"
    for frame in map(shards.frame_of, phrases):
        columns = {name: frame[name.removeprefix("phrase_")].astype(kind) for name in names}
        draft.append("phrase_keys", frame["keys"])
        draft.append("phrase_counts", records(**columns))
        draft.append("phrase_weights", frame["weights"])
    draft.add_directory("phrase_directory", of="phrase_keys")
    totals = np.arange(1, counts.method.held_out.tested_totals + 1)
    least = bounds(totals, counts.rates.positive_share, counts.method.counting.alpha)
    draft.append("bounds", records(least_negative=least.negative, least_positive=least.positive))


def _write_tree(draft: Draft, counts: Counts) -> int:
    kept = 0
    for frame in counts.tree.frames():
        nodes = frame["nodes"].view(sentences.NODE).copy()
        nodes["words"] += draft.length("node_words")
        kept += int(np.count_nonzero(nodes["sign"]))
        draft.append("group_signatures", frame["group_signatures"])
        draft.append("group_keys", mix(frame["group_signatures"]))
        draft.append_offsets("group_offsets", frame["group_sizes"], of="node_keys")
        draft.append("node_keys", frame["node_keys"])
        draft.append("nodes", nodes)
        draft.append("node_words", frame["node_words"])
    draft.add_directory("group_directory", of="group_keys")
    draft.append("base_rates", counts.base_rates)
    return kept


def weigh(counts: Counts, *, count_distinct: bool = False) -> list[Shard]:
    method = counts.method
    scales = Scales(counts.rates, method.weights, word_marks(counts.vocabulary, method.language))
    weigher = Weigher(scales, method.counting, valences_by_id(counts.vocabulary))
    return counts.merge_phrases(weigher, count_distinct=count_distinct)


def build(draft: Draft, counts: Counts, phrases: list[Shard]) -> dict[str, Any]:
    """Fills the draft. Gives this method's part of `info`."""
    method, workers = counts.method, counts.stages.runner.budget.workers
    draft.manifest |= {"method": method.stored(), "rates": list(counts.rates)}
    uses_word_list = _uses_word_list(phrases, method.fitting)
    marks, valences = word_marks(counts.vocabulary, method.language), valences_by_id(counts.vocabulary)
    with ThreadPoolExecutor(min(workers, 3)) as pool:
        tree = pool.submit(_write_tree, draft, counts)
        words = pool.submit(_write_words, draft, counts, marks, valences * uses_word_list)
        pool.submit(_write_phrases, draft, counts, phrases).result()
        words.result()
        sentence_patterns = tree.result()
        settings = method.counting._asdict() | {"stopwords": method.language.stopwords}
        digest = pool.submit(draft.digest, settings, _DIGESTED)
        draft.manifest |= fit(Scorer(draft.open(), method), counts, min(workers, 4))
    thinned = np.array([group for shard in counts.trees for group in shard.facts["thinned"]], np.int64).reshape(-1, 2)
    phrase_patterns = int(total(phrases, "kept"))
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
        "uses_word_list": uses_word_list,
        "base_rate": counts.rates.positive_share,
        "digest": digest.result(),
    }
