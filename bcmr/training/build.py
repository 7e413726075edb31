"""The last stage. In: a corpus's counts and its weighed phrases. Out: a counting model's files."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from bcmr.count.pipeline import Counts
from bcmr.engine import shards
from bcmr.engine.shards import Shard
from bcmr.engine.stages import total
from bcmr.index.draft import Draft
from bcmr.index.sealed import checksum
from bcmr.index.store import Generation
from bcmr.loading.built_in import built_in_model
from bcmr.model.counting import CountingModel
from bcmr.model.info import CountingInfo
from bcmr.model.scorer import Scorer
from bcmr.patterns import sentences
from bcmr.patterns.significance import bounds
from bcmr.patterns.vocabulary import word_marks
from bcmr.patterns.word_list import valences_by_id, word_valences
from bcmr.runtime.arrays import Ints, records
from bcmr.runtime.hashing import mix
from bcmr.training import fit, tables
from bcmr.training.blend import key_ranges
from bcmr.training.sample import Sample
from bcmr.training.tables import Spellings
from bcmr.training.weigh import WORDS

# Only integers, which every machine computes alike.
_DIGESTED = [
    "word_hashes",
    "spellings",
    *(prefix + name for name in list(tables.COUNT_TYPES)[:4] for prefix in ("", "large_")),
    "group_keys",
    "group_offsets",
    "node_keys",
    "nodes",
    "node_words",
]


def _follows_word_list(counts: Counts, weighed: list[Shard]) -> bool:
    """Not where the classes are something other than sentiment, such as a topic against the rest."""
    fitting, agreeing = counts.method.fitting, total(weighed, "agreeing")
    judged = agreeing + total(weighed, "disagreeing")
    follows = judged < fitting.listed_words or agreeing >= fitting.listed_agreement * judged
    return bool(follows) and len(word_valences(counts.method.language)[0]) > 0


def _write_tree(draft: Draft, counts: Counts) -> tuple[int, Ints]:
    """Gives the number of kept nodes, and the words that they use."""
    kept, words = 0, []
    stored = sentences.NARROW_NODE if counts.survey.words < 1 << 32 else sentences.NODE
    for frame in counts.tree.frames():
        nodes = frame["nodes"].view(sentences.NODE).astype(stored)
        nodes["words"] += draft.length("node_words")
        kept += int(np.count_nonzero(nodes["sign"]))
        words.append(np.unique(frame["node_words"]))
        draft.append("group_signatures", frame["group_signatures"])
        draft.append("group_keys", mix(frame["group_signatures"]))
        draft.append_offsets("group_offsets", frame["group_sizes"], of="node_keys")
        draft.append("node_keys", frame["node_keys"])
        draft.append("nodes", nodes)
        draft.append("node_words", frame["node_words"])
    draft.add_directory("group_directory", of="group_keys")
    draft.append("base_rates", counts.base_rates)
    return kept, np.concatenate(words)


def _write_all_but_phrases(draft: Draft, counts: Counts, vocabulary: Ints, built_in: Generation | None) -> int:
    """Gives the number of families of sentence patterns."""
    method = counts.method
    tables.write_vocabulary(draft, vocabulary)
    draft.append("word_marks", word_marks(vocabulary, method.language))
    least = bounds(np.arange(1, method.held_out.tested_totals + 1), counts.rates.positive_share, method.counting.alpha)
    draft.append("bounds", records(least_negative=least.negative, least_positive=least.positive))
    for trained in counts.survey.trained():
        for part, values in trained._asdict().items():
            draft.append(part, values)
    kept, tree_words = _write_tree(draft, counts)
    frames = map(shards.frame_of, counts.spellings)
    spellings = [Spellings(frame["hashes"], frame["spellings"], frame["lengths"]) for frame in frames]
    if built_in:
        hashes, data, offsets = map(built_in.array, ("spelled_hashes", "spellings", "spelling_offsets"))
        spellings.append(Spellings(hashes, data, np.diff(offsets)))
    tables.write_spellings(draft, spellings, np.append(vocabulary, tree_words))
    return kept


def _vocabulary(counts: Counts, weighed: list[Shard], built_in: Generation | None, uses_word_list: bool) -> Ints:
    """Only the words that carry some weight."""
    known = [counts.vocabulary[shards.frame_of(shard, WORDS)["ids"] - 1] for shard in weighed]
    if built_in:
        known.append(built_in.array("word_hashes"))
    if uses_word_list:
        known.append(word_valences(counts.method.language)[0])
    return np.unique(np.concatenate(known))


def _fitted(scorer: Scorer, counts: Counts, sample: Sample, base: CountingModel | None) -> dict[str, Any]:
    if not base:
        return fit.fit_counts_alone(scorer, sample)
    blends = fit.fit_blends(scorer, base.scorer.ballot.blends, sample, int(counts.survey.reviews.min()))
    return {"band": list(base.band), "sharpness": base.generation.manifest["sharpness"], "blends": blends.stored()}


def build(draft: Draft, counts: Counts, weighed: list[Shard], *, from_scratch: bool = False) -> CountingInfo:
    """Fills the draft. Gives this method's part of `info`."""
    method, sample = counts.method, Sample(counts)
    base = built_in_model() if method.language.code == "en" and not from_scratch else None
    base = base if base and fit.ranks_like_sentiment(base.scorer, sample, method.blending) else None
    built_in, uses_word_list = base.generation if base else None, not base and _follows_word_list(counts, weighed)
    vocabulary = _vocabulary(counts, weighed, built_in, uses_word_list)
    draft.manifest |= {"method": method.stored(), "rates": list(counts.rates)}
    if uses_word_list:
        draft.append("valences", valences_by_id(vocabulary, method.language))
    with ThreadPoolExecutor(1) as pool:
        rest = pool.submit(_write_all_but_phrases, draft, counts, vocabulary, built_in)
        ranges = key_ranges(counts, weighed, vocabulary, built_in, uses_word_list)
        counts.stages.runner.progress.stage("Writing the index")
        tables.write_phrases(draft, ranges)
        sentence_patterns, generation = rest.result(), draft.open()
        digested = {"method": method.stored(), "built in": base.info()["digest"] if base else None}
        digest = pool.submit(_digest, draft, generation, digested)
        draft.manifest |= _fitted(Scorer(generation, method), counts, sample, base)
    thinned = [group for shard in counts.trees for group in shard.facts["thinned"]]
    phrase_patterns = int(total(weighed, "kept"))
    return {
        "patterns": phrase_patterns + sentence_patterns,
        "phrase_patterns": phrase_patterns,
        "sentence_patterns": sentence_patterns,
        "vocabulary": len(shards.frame_of(counts.survey.vocabulary)["hashes"]),
        "dropped_words": counts.survey.vocabulary.facts["dropped"],
        "thinned_groups": [
            {"length": signature.bit_length() - 1, "min_support": least} for signature, least in thinned
        ],
        "uses_word_list": uses_word_list,
        "base_rate": counts.rates.positive_share,
        "built_in": base.info()["built_in"] if base else None,
        "digest": digest.result(),
    }


def _digest(draft: Draft, generation: Generation, settings: dict[str, Any]) -> str:
    keys = checksum(np.ascontiguousarray(generation.array("phrase_keys")))
    return draft.digest(settings | {"keys": keys}, _DIGESTED)
