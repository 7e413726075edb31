"""The pipeline against the reference counter."""

import functools
import random
import string
from collections import Counter, defaultdict

import numpy as np
import pytest
from scipy.stats import binom

from bcmr.browse.catalogue import Filter, all_tables
from bcmr.corpus.options import ReadOptions
from bcmr.count import heads
from bcmr.count.pipeline import count
from bcmr.count.prepare import Resources, prepare
from bcmr.engine import budget, shards, shuffle
from bcmr.patterns.method import Counting, Method
from bcmr.patterns.phrases import PhraseCounts, unpack
from bcmr.patterns.significance import bounds, least_unanimous
from bcmr.runtime.hashing import hash_words
from tests import reference
from tests.conftest import digest
from tools.data import write_rows

WORDS = "the was we not but very desk lamp door soup tram gate fork moss reed kiln".split()


def random_rows(seed, reviews=160):
    """Sentences repeat exactly and with one word changed; so do whole reviews."""
    generator = random.Random(seed)
    positive_share = (0.5, 0.8, 0.96)[seed % 3]
    stems = [generator.choices(WORDS, k=generator.randint(1, 8)) for _ in range(24)]

    def sentence(is_positive):
        words = list(generator.choice(stems[:14] if is_positive else stems[10:]))
        for _ in range(generator.choice([0, 0, 1, 2])):
            words[generator.randrange(len(words))] = generator.choice([*WORDS, f"rare{generator.randrange(40)}"])
        return " ".join(word + "," * (generator.random() < 0.05) for word in words) + "."

    rows = []
    for _ in range(reviews):
        stars = 3 if generator.random() < 0.05 else 5 if generator.random() < positive_share else 1
        rows.append((" ".join(sentence(stars > 3) for _ in range(generator.randint(1, 6))), stars))
    return rows + generator.choices(rows, k=30), [sentence(generator.random() < 0.5) for _ in range(60)]


def as_file(tmp_path, rows):
    return write_rows(tmp_path / "rows.jsonl", ({"text": text, "stars": stars} for text, stars in rows))


def listed(model, family):
    return [row for table in all_tables(model, Filter(family=family)) for row in table.to_pylist()]


@pytest.mark.parametrize("seed", range(6))
def test_paper_vote_equals_brute_force(seed, train, tiny_buffers, tmp_path, both_ways):
    rows, queries = random_rows(seed)
    model = train(as_file(tmp_path, rows), shards=tmp_path / "shards").with_vote("paper")
    assert len(list((tmp_path / "shards").rglob("*.shard"))) > 50
    index = reference.paper_index(rows)
    stored = model.generation.array("nodes")
    families = Counter()
    for node in stored[stored["sign"] != 0]:
        families[node["positive"], node["negative"], node["sign"]] += 2 ** int(node["free"]).bit_count()
    assert families == Counter(index.values())
    for row in listed(model, "sentence"):
        assert index[tuple(row["pattern"][1:-1].split())][:2] == (row["positive"], row["negative"])

    both_ways()
    queries += [text for text, _ in rows[:30]]
    votes = [reference.paper_vote(index, query) for query in queries]
    assert any(votes)
    assert model.scores(queries).tolist() == votes
    for query, vote in zip(queries, votes, strict=True):
        explained = model.explain(query)
        assert explained.score == vote == sum(item.weight for item in explained.evidence)
        assert explained.label == ("positive" if vote > 0 else "negative" if vote < 0 else "neutral")
        assert all(
            index[tuple(item.pattern[1:-1].split())][:2] == (item.positive, item.negative)
            for item in explained.evidence
        )


@pytest.mark.parametrize(("seed", "cap"), [(0, 1000), (1, 1000), (2, 1000), (3, 6), (4, 1)])
def test_phrase_counts_equal_a_plain_count(seed, cap, train, tiny_buffers, tmp_path, notes):
    rows, _ = random_rows(seed)
    model = train(as_file(tmp_path, rows), Method(counting=Counting(max_vocabulary=cap)))
    words = Counter(
        word for sentence, _, _ in reference.counted_sentences(rows) for word in reference.words_of(sentence)
    )
    frequent = {word for word in words if words[word] >= 5} - reference.private_words(rows)
    frequent = sorted(frequent, key=lambda word: (-words[word], hash_words([word])[0]))
    expected = reference.phrase_index(rows, frequent[:cap].__contains__)
    assert expected or cap == 1
    assert {row["pattern"]: (row["positive"], row["negative"]) for row in listed(model, "phrase")} == expected
    assert model.info()["dropped_words"] == len(frequent[cap:])
    assert ("vocabulary is full" in notes) == (cap < len(frequent))


def write_raw(writer, counts):
    writer.send(0, **counts._asdict())
    return {}


def raw_counts(corpus, min_count, notes):
    """By the phrase's words: its counts and its sums of emphasis."""
    method = Method(counting=Counting(min_count=min_count))
    with prepare(corpus, method, ReadOptions(), 2, Resources(), notes) as prepared:
        counts = count(prepared)
        raw = PhraseCounts(**shards.inboxes(counts.merge_phrases(write_raw), 1)[0].joined())
    hashes = [0, *counts.vocabulary.tolist()]
    slots = np.column_stack(unpack(raw.keys)).tolist()
    phrases = [tuple((hashes[slot >> 1], slot & 1) for slot in row) for row in slots]
    assert len(set(phrases)) == len(phrases)
    return dict(zip(phrases, np.column_stack(raw[1:]).tolist(), strict=True)), set(hashes)


@pytest.mark.parametrize(("seed", "min_count", "sizes"), [(0, 1, "tiny"), (1, 3, "relayed"), (2, 5, "usual")])
def test_raw_counts_and_emphasis_equal_a_plain_count(seed, min_count, sizes, request, monkeypatch, tmp_path, notes):
    if sizes != "usual":
        request.getfixturevalue("tiny_buffers")
        monkeypatch.setattr(budget.Budget, "largest_share", lambda *_: 150)  # common words are split
        monkeypatch.setattr(heads, "_LANES", 3)
    if sizes == "relayed":
        monkeypatch.setattr(shuffle, "MAX_DIRECT_FRAMES", 0)
        monkeypatch.setattr(shuffle, "BUNDLES", 2)
        monkeypatch.setattr(shuffle, "_RELAY_COPIES", 10**6)
    rows, _ = random_rows(seed)
    rows += [("soup soup soup soup", 5)] * 70_000 * (sizes == "usual")  # counts of three bytes
    found, vocabulary = raw_counts(as_file(tmp_path, rows), min_count, notes)

    @functools.cache
    def slot(word):
        return (0, 0) if word == "*" else (int(hash_words([word.lstrip("~")])[0]), int(word.startswith("~")))

    expected = defaultdict(lambda: [0, 0, 0, 0])
    for (sentence, side, review_words), repeats in Counter(reference.counted_sentences(rows)).items():
        for phrase in reference.phrases(sentence):
            sums = expected[tuple(map(slot, (*phrase, "*", "*")[:3]))]
            sums[side] += repeats
            sums[2 + side] += repeats * reference.emphasis(sentence, review_words)
    assert len(found) > 100 and found == {
        phrase: sums
        for phrase, sums in expected.items()
        if all(word in vocabulary for word, _ in phrase) and (sum(sums[:2]) >= min_count or phrase[1:] == ((0, 0),) * 2)
    }


@pytest.mark.parametrize("rate", [0.0, 0.03, 0.5, 0.78, 0.95, 0.999, 1.0])
def test_bounds_are_the_least_significant_counts(rate):
    totals = np.array([*range(1, 80), 1000, 123_457, 5 * 10**9])
    negative, positive = bounds(totals, rate, 0.05)
    assert (binom.sf(positive - 1, totals, rate) <= 0.05).all() and (binom.sf(positive - 2, totals, rate) > 0.05).all()
    assert (binom.cdf(totals - negative, totals, rate) <= 0.05).all()
    assert (binom.cdf(totals - negative + 1, totals, rate) > 0.05).all()
    assert (positive[positive <= totals] >= least_unanimous(rate, 0.05)).all()


def test_digest_ignores_order_workers_memory_and_buffers(train, tmp_path, request):
    rows, _ = random_rows(1, 300)
    # Copies that differ only in punctuation: the same one must count in any order.
    rows += [(text.replace(". ", ", ", 1), stars) for text, stars in rows[:40]]
    first = train(rows, workers=1)
    request.getfixturevalue("tiny_buffers")
    for seed, options in enumerate([{"workers": 2}, {"workers": 64, "memory": "16GB"}, {"memory": "500MB"}]):
        random.Random(seed).shuffle(rows)
        other = train(as_file(tmp_path, rows), **options)
        assert (digest(other), other.band) == (digest(first), first.band)
    assert digest(train(rows[1:] + rows[2:3] * 2)) != digest(first)


def test_long_reviews_count_once_and_short_ones_always(train, notes):
    long = "the soup was cold and " * 5
    rows = [(long, 1), (long.upper(), 2), (long, 5), *[("we would gladly stay here again", 5)] * 40, ("so so", 3)]
    assert train(rows).info()["reviews"] == {"positive": 41, "negative": 1, "neutral": 1, "duplicate": 1, "skipped": 0}
    assert "short reviews repeat" in notes


def numbered_words(size, start=0):
    return [f"w{number}" for number in range(start, start + size)]


def test_one_long_sentence_in_very_many_reviews(train):
    sentence = " ".join(numbered_words(40))
    rows = [(f"{sentence}. Visit {number}.", 5) for number in range(100_000)]
    rows += [(" ".join(numbered_words(40, 50 + number)), 1) for number in range(20)]
    explained = train(rows).with_vote("paper").explain(sentence)
    assert explained.score == 2**40 - 1
    assert {(item.positive, item.negative) for item in explained.evidence} == {(100_000, 0)}


def test_near_copies_raise_the_minimum_support_and_say_so(train):
    words = numbered_words(60)
    rows = [(" ".join([*words[:place], f"odd{place}", *words[place + 1 :]]), 5) for place in range(60)]
    rows += [(" ".join(numbered_words(60, 100 * number)), 1) for number in range(1, 61)]
    assert train(rows).info()["thinned_groups"] == [{"length": 60, "min_support": 64}]


def test_votes_beyond_64_bits_stay_exact(train):
    sentence = " ".join(numbered_words(60))
    rows = [(f"{sentence}. Visit {number}.", 5) for number in range(30)]
    model = train(rows + [(" ".join(numbered_words(60, 100 * number)), 1) for number in range(1, 31)]).with_vote(
        "paper"
    )
    assert model.explain(f"{sentence}. " * 20).score == 20 * (2**60 - 1)
    assert model.predict([f"{sentence}. " * 20, f"{sentence} more"]) == ["positive", "neutral"]


def test_three_million_different_words(train, tmp_path):
    letters = np.array(list(string.ascii_lowercase), "S1")
    codes = np.arange(3_000_000)[:, None] // 26 ** np.arange(5) % 26
    words = np.column_stack([np.full(len(codes), b"q"), letters[codes], np.full(len(codes), b" ")])
    path = tmp_path / "words.tsv"
    with open(path, "wb") as file:
        for number, line in enumerate(words.reshape(30_000, -1)):
            file.write((b"5\tsunny porch. " if number % 3 else b"1\tdamp cellar. ") + line.tobytes() + b"\n")
    model = train(path, memory="1GB")
    assert (model.info()["words"], model.info()["vocabulary"]) == (3_060_000, 4)
    counts = {
        item.pattern: (item.positive, item.negative) for item in model.explain("Sunny porch, damp cellar").evidence
    }
    assert (counts["sunny porch"], counts["damp cellar"]) == ((20_000, 0), (0, 10_000))
