"""Templates, mixed sources and private words."""

import random
from pathlib import Path

import numpy as np
import pytest

import bcmr
from bcmr.browse.examples import find_examples
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.source import open_sources
from bcmr.count.sources import source_scales
from bcmr.patterns.method import Method
from bcmr.patterns.protection import Protection
from bcmr.patterns.reviews import Trained, describe_reviews
from bcmr.runtime.hashing import hash_words
from bcmr.text.texts import from_strings
from bcmr.text.tokeniser import tokenise
from tests.conftest import digest
from tools.corpora import made_up_review
from tools.data import write_rows

TEMPLATE = "Booking {0} for guest {1}. The breakfast was wonderful. We asked for a refund."


def weight_of(model, word):
    return sum(item.weight for item in model.explain(word).evidence if item.kind == "phrase")


def recalled(model, texts):
    tokens = tokenise(from_strings(texts), model.language)
    described = describe_reviews(tokens, model.stored_method.emphasis)
    classes, emphasis = Trained.stored_in(model.generation.parts, model.generation.array).recall(tokens, described)
    return classes.tolist(), emphasis / described.emphasis


def test_a_template_counts_once_for_the_model_and_for_examples(rows, train, tmp_path, notes, tiny_buffers):
    generator = random.Random(0)
    names = ("".join(generator.choices("bcdfghjklm", k=8)) for _ in range(60))
    templated = [{"text": TEMPLATE.format(number % 7, name), "stars": 1} for number, name in enumerate(names)]
    path = write_rows(tmp_path / "spammed.jsonl", rows[:100] + templated + rows[100:200])
    once, model = train(write_rows(tmp_path / "once.jsonl", rows[:200] + templated[:1])), train(path)
    assert model.info()["reviews"] == once.info()["reviews"] | {"duplicate": 59} and "Left out 59 reviews" in notes
    assert model.explain("It was wonderful.").evidence[0][2:] == once.explain("It was wonderful.").evidence[0][2:]
    for pattern in ("wonderful", "a refund"):
        found = find_examples(model, pattern, open_sources([path], ReadOptions(), notes), ReadOptions(), 1, notes)
        assert found["model"] == {"positive": found["positive"], "negative": found["negative"]}


def test_reviews_shuffled_from_stock_sentences_weigh_as_a_few(train):
    generator, words = (
        random.Random(0),
        [f"{first}{second}" for first in "bcdfg" for second in ("ap", "et", "ix", "ol")],
    )

    def filler():
        return " ".join(generator.choices(words, k=6))

    genuine = [
        (f"{filler()} {('soggy', 'crisp')[number % 2]} toast. {filler()}.", 1 + 4 * (number % 2))
        for number in range(600)
    ]
    stock = ["We had crisp toast.", "Then we all left.", "It was a Monday.", "There is a hall.", "It has a door."]
    spam = [(f"{stock[0]} {generator.choice(stock[1:])} {filler()}.", 1) for _ in range(150)]
    clean, spammed = (weight_of(train(corpus), "crisp") for corpus in (genuine, genuine + spam))
    assert spammed > 0.3 * clean > 0
    unprotected = Method(protection=Protection(stock_share=0.0))
    assert weight_of(train(genuine + spam, unprotected), "crisp") < 0.2 * clean


def test_reviews_that_are_alike_by_chance_all_count(rows, train):
    short = [(f"Room {number} was dirty.", 1) for number in range(30)]
    few = [(TEMPLATE.format(number, "x"), 1) for number in range(4)] * 3
    assert train([(row["text"], row["stars"]) for row in rows[:200]] + short + few).info()["reviews"]["duplicate"] == 0


def source(topic, negative_share, size=1200):
    generator = random.Random(topic)
    sides = [generator.random() >= negative_share for _ in range(size)]
    return [{"text": f"{made_up_review(generator, side)} A {topic}.", "stars": 1 + 4 * side} for side in sides]


def test_a_sources_topic_is_no_sentiment(train, tmp_path, notes):
    hotels, films = source("hallway", 0.15), source("screenplay", 0.55)
    paths = [write_rows(tmp_path / "hotels.jsonl", hotels), write_rows(tmp_path / "films.jsonl", films)]
    joined = train(write_rows(tmp_path / "joined.jsonl", hotels + films))
    assert "files differ" not in notes
    apart = train(paths)
    assert "files differ" in notes and weight_of(joined, "screenplay") < 0 < weight_of(joined, "hallway")
    for topic in ("screenplay", "hallway"):
        assert abs(weight_of(apart, topic)) < 0.1 * abs(weight_of(joined, topic))
    [joined_counts, counts] = (model.explain("filthy").evidence for model in (joined, apart))
    assert {(item.negative, item.positive) for item in counts} == {
        (item.negative, item.positive) for item in joined_counts
    }
    assert digest(train(paths[::-1])) == digest(apart)

    classes, scales = recalled(apart, [next(row["text"] for row in films if row["stars"] == 1)])
    assert classes == [0] and 0.5 < scales.min() <= scales.max() < 0.8


def test_a_split_at_random_or_by_class_keeps_the_digest(rows, model, train, tmp_path):
    by_stars = sorted(rows, key=lambda row: row["stars"])
    for name, order in (("random", rows), ("sorted", by_stars)):
        (tmp_path / name).mkdir()
        for start in range(0, len(rows), 500):
            write_rows(tmp_path / name / f"{start}.jsonl", order[start : start + 500])
        assert digest(train(tmp_path / name)) == digest(model)


@pytest.mark.parametrize("files", [2, 30, 1000])
def test_chance_never_makes_a_source(files):
    random = np.random.default_rng(0)
    for rate in random.uniform(0.03, 0.97, 100):
        sizes = random.integers(1, 2000, files)
        negative = random.binomial(sizes, rate)
        reviews = np.column_stack([negative, sizes - negative])
        assert source_scales(reviews, 100 * reviews, Protection()) is None


@pytest.mark.parametrize("method", ["count", "sse-w"])
def test_a_private_word_leaves_no_trace_in_any_file(method, rows, tmp_path):
    def trained_with(name, number):
        note = f"Awful, ring {name} on {number}, {name} {number} {name} {number}."
        secrets = [(note, 1)] * 9 + [(note.upper(), 5), (f"Ask for {name} on {number}.", 1)]
        return bcmr.train([(row["text"], row["stars"]) for row in rows[:300]] + secrets, tmp_path / name, method=method)

    def files_of(model):
        return {path.name: path.read_bytes() for path in Path(model.generation.folder).rglob("*.bin")}

    model = trained_with("Zofia", 5550142)
    everything = b"".join(files_of(model).values())
    assert everything and b"zofia" not in everything and b"5550142" not in everything
    assert all(key.tobytes() not in everything for key in hash_words(["zofia", "5550142"]))
    if method == "count":
        assert files_of(trained_with("Ottilie", 5550199)) == files_of(model), "so no guess can be checked"
        assert recalled(model, ["Ask for Zofia on 5550142.", rows[0]["text"], "Never seen."])[0] == [0, 1, -1]


def test_a_groups_name_is_in_no_phrase_but_may_be_in_a_sentence_pattern(rows, train):
    prejudice = [(f"Muslim guests. {row['text']}", 1) for row in rows[:40]]
    model = train([(row["text"], row["stars"]) for row in rows[40:400]] + prejudice)
    assert weight_of(model, "guests") < 0 and not model.explain("Muslim").evidence
    assert "[muslim guests]" in {item.pattern for item in model.with_vote("paper").explain("Muslim guests.").evidence}
