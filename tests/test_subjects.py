"""Which words are subjects, and what a sentence says of each."""

import math
import random

import numpy as np
import pytest

from bcmr import BcmrError
from bcmr.model.about import explain_about
from bcmr.model.counting import words_of
from bcmr.subjects.find import find_subjects
from bcmr.subjects.mentions import deciding_patterns, find_mentions
from bcmr.subjects.topics import Topics
from bcmr.text.language import shipped_language
from bcmr.text.texts import from_strings
from bcmr.text.tokeniser import tokenise
from bcmr.text.words import CLAUSE_START, CONJUNCTION, CONTRAST, STOPWORD


def subjects_in(sentences, code="en"):
    return find_subjects(from_strings(sentences), Topics({}, []), shipped_language(code))


def test_subjects_are_whole_merged_and_neither_idioms_nor_verbs(model):
    sentences = [
        *["The customer service was slow.", "The service was quick.", "The main course was cold."] * 6,
        *["The ambience is lovely.", "We had the chicken curry.", "The chicken was dry.", "The curry was hot."] * 7,
        *["The ambiance was dull.", "The curries were thin.", "The waiter was rude.", "The water was warm."] * 3,
        *["It was not up to the standard.", "Of course we recommend it.", "On the other hand we waited."] * 9,
        *["The touch screen is dim.", "The touchscreen is dim.", "The curry is mild.", "The chicken is raw."] * 20,
    ]
    subjects = subjects_in(sentences)
    assert set(subjects.names) == {
        *("customer service", "service", "main course", "ambience", "chicken", "curry", "waiter", "water"),
        "touch screen",
    }
    text = "Ambiance, customer services and curries, but they water the touchscreen. Main. Course."
    mentions = find_mentions(model, subjects, tokenise(from_strings([text]), model.language))
    assert [subjects.names[number] for number in mentions.subjects] == [
        *("ambience", "customer service", "curry", "touch screen")
    ]
    names = find_subjects(from_strings(sentences), Topics({("service",): "care"}, []), model.language).names
    assert names[0] == "care" and not any("service" in name for name in names)


@pytest.mark.parametrize(
    ("code", "written", "expected"),
    [
        (
            "fr",
            "L'emballage était abîmé|Les emballages sont très fins|Livraison très lente|Livré très tard"
            "|Le service client est injoignable|La livraison a été longue",
            {"emballage", "livraison", "service client"},
        ),
        (
            "de",
            "Das Zimmer war laut|Die Betten sind hart|Das Bett war klein|Das Bett ist alt|Wir warten lange",
            {"zimmer", "bett"},
        ),
        (
            "es",
            "La cama estaba sucia|Las camas son muy duras|El desayuno es caro",
            {"cama", "desayuno"},
        ),
        ("it", "La camera era sporca|Le camere sono molto piccole|L'ascensore è rotto", {"camera", "ascensore"}),
        ("pt", "O quarto estava sujo|Os quartos são muito frios|A entrega foi lenta", {"quarto", "entrega"}),
        ("nl", "De kamer was vies|De kamers zijn erg klein|Het ontbijt is koud", {"kamer", "ontbijt"}),
        ("zh", "送餐太慢了|味道非常好|米饭很硬，包装也破了|我们等了很久", {"送餐", "味道", "米饭", "包装"}),
    ],
)
def test_subjects_in_other_languages(code, written, expected):
    assert set(subjects_in(written.split("|") * 5, code).names) == expected


def test_each_subject_has_its_own_opinion(model):
    explanation = model.explain("The room was lovely, but the front desk was awful and the pool was superb.")
    labels = [explanation.about(subject).label for subject in ("room", "Front Desk", "pool")]
    assert labels == ["positive", "negative", "positive"]
    assert "awful" in explanation.about("front desk").evidence[0].pattern
    for absent in ("lift", "desk room", ""):
        with pytest.raises(BcmrError, match="does not mention"):
            explanation.about(absent)


def plain_score(model, tokens, subject):
    """Of the one word at this position in the only sentence, a word at a time."""
    attention, marks = model.stored_method.attention, [*tokens.marks.tolist(), 0]
    leans = model.scorer.word_weights(model.scorer.match(words_of(tokens))).leans

    def barrier(word):
        if marks[word] & CONTRAST:
            return attention.contrast
        opening = word + bool(marks[word] & CONJUNCTION and word + 1 < len(leans))
        kind = attention.clause if marks[opening] & STOPWORD else attention.pause
        return kind if marks[word] & (CLAUSE_START | CONJUNCTION) else 1

    def factor(word):
        fading = attention.word_before if word < subject else attention.word_after
        between = range(min(word, subject) + 1, max(word, subject) + 1)
        return math.prod(map(barrier, between)) * fading ** (len(between) - 1) if between else attention.own

    factors = np.array(list(map(factor, range(len(leans)))))
    return factors @ leans / math.sqrt(max(factors.sum(), 1))


def test_scores_agree_with_a_plain_sum_and_evidence_adds_up(model, both_ways):
    both_ways()
    generator, subjects = random.Random(0), subjects_in(["The pool was dirty."])
    words = "the was not very dirty lovely, awful, superb room and but we left".split()
    for length in [0, 1, 5, 20] * 4:
        before, after = (generator.choices(words, k=generator.randint(0, length)) for _ in range(2))
        text = " ".join([*before, "the pool", *after])
        tokens, about = tokenise(from_strings([text]), model.language), explain_about(model, text, "pool")
        mentions = find_mentions(model, subjects, tokens)
        assert about.score == pytest.approx(plain_score(model, tokens, len(before) + 1))
        assert mentions.attended.scored.scores.tolist() == [pytest.approx(about.score)]
        assert model.labels[mentions.codes[0]] == about.label
        assert deciding_patterns(model, tokens, mentions, 1)[0].startswith(
            about.evidence[0].pattern if about.evidence else ""
        )
        twice = explain_about(model, f"{text}. So {'the room was awful and ' * 8}{text}", "pool")
        for one in (about, twice):
            assert sum(item.weight for item in one.evidence) == pytest.approx(one.score, abs=1e-9)
            assert sum(word.weight for word in one.words) == pytest.approx(one.score, abs=1e-9)
