import html
import re
import unicodedata
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bcmr import BcmrError
from bcmr.runtime import jit
from bcmr.runtime.hashing import hash_words
from bcmr.text.language import shipped_language
from bcmr.text.texts import MAX_TEXT_BYTES, from_strings
from bcmr.text.tokeniser import sentence_spans, tokenise
from bcmr.text.words import NEGATED
from tests.reference import ENGLISH

PIECES = [
    *"aZé9.,!? \n'’&<>;#/*😀İß中",
    "&amp;",
    "&#39;",
    "<br>",
    "<b>",
    "dont",
    "http://",
    ".com",
    "\u0301",
    "\u200d",
    "not",
    *"l' ne pas nicht 不 过 错 好意".split(),
]
TEXTS = st.one_of(st.text(), st.lists(st.sampled_from(PIECES)).map("".join))


def split(*texts, language=ENGLISH):
    tokens = tokenise(from_strings(texts), language)
    words = ["~" * (mark & NEGATED) + tokens.word(word) for word, mark in enumerate(tokens.marks.tolist())]
    return " | ".join(" ".join(words[start:end]) for start, end in pairwise(tokens.sentence_offsets))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("check out.Looking forward", "check out | looking forward"),
        ("We paid 1,200.50 for 4.5 stars. Mr. Smith agreed!", "we paid 1,200.50 for 4.5 stars | mr smith agreed"),
        ("See https://example.com/a.B?c=1. Or example.com, i.e. us", "see https | or example com i e us"),
        ("One\ntwo<br />three</p>fo<b>ur</b>&lt;br&gt;five", "one | two | three | four | five"),
        ("I DON’T, dont or don&amp;#39;t", "i don't don't ~or ~don't"),
        ("not one two three four five", "not ~one ~two ~three ~four five"),
        ("never warm but dry; no tea, coffee", "never ~warm but dry no ~tea coffee"),
        ("good👍🏽👍bad ❤️", "good 👍 👍 bad ❤"),
        ("ΚΑΛΌΣ Straße ＷＩＤＥ cafe\u0301 İyi 很好", "καλόσ strasse wide café iyi 很 好"),
        ("a * b ~c [d] _e_ 'f'", "a b c d e f"),
        ("less <a week and> more, AT&T", "less a week and more at t"),
        ("it\x92s fine", "it's fine"),
        (" ...!? ", ""),
        (":) Pool:-( bar :D ;p so =/ :'(", "🙂 pool 🙁 bar 😀 😛 so 😕 🙁"),
        ("Pros:(1) note:d :dog a://b 10:30", "pros 1 note d dog a b 10:30"),
        ("never slept so well, not so good", "never ~slept ~so well not ~so ~good"),
        ("no African-American or South Korean men. South, Indian", "no ~american ~or ~korean ~men | south indian"),
    ],
)
def test_examples(text, expected, both_ways):
    both_ways()
    assert split(text) == expected


@pytest.mark.parametrize(
    ("code", "text", "expected"),
    [
        ("fr", "L’hôtel qu'on m'a donné aujourd'hui :)", "l hôtel qu on m a donné aujourd'hui 🙂"),
        ("fr", "Je ne le recommande pas ici. Pas DÉÇU", "je ne ~le ~recommande pas ~ici | pas ~déçu"),
        ("fr", "Je n'irai plus jamais, c'est plus cher", "je n ~irai plus ~jamais c est plus cher"),
        (
            "fr",
            "Je ne peux que recommander. Bon produit pas cher",
            "je ne peux que recommander | bon produit pas ~cher",
        ),
        ("fr", "Joli mais marche pas du tout", "joli mais ~marche pas ~du ~tout"),
        ("de", "Schön, gefällt mir nicht. Gut war es nicht", "schön ~gefällt ~mir nicht | gut war ~es nicht"),
        ("de", "Tolles Haus nicht weit weg bzw. nah", "tolles haus nicht ~weit ~weg ~bzw ~nah"),
        ("it", "Un'ottima idea dell'hotel, non un po' cara", "un ottima idea dell hotel non ~un ~po ~cara"),
        ("zh", "不过味道不错，不好吃。不好意思不好意", "不过 味 道 不错 不 ~好吃 | 不好意思 不 ~好 ~意"),
        ("ru", "Не плохо, not bad. См. http://a.ru/b", "не плохо not bad | см | http"),
    ],
)
def test_other_languages(code, text, expected, both_ways):
    both_ways()
    assert split(text, language=shipped_language(code)) == expected


@pytest.mark.parametrize("code", ["fr", "de", "es", "it", "pt", "nl", "zh"])
def test_every_listed_word_is_one_word_to_the_tokeniser(code):
    language = shipped_language(code)
    listed = [
        word for words in (*language.words_by_trait.values(), language.praise, language.complaints) for word in words
    ]
    assert tokenise(from_strings(listed), language).hashes.tolist() == hash_words(listed).tolist()


@given(st.lists(TEXTS, max_size=4), st.sampled_from(["en", "fr", "de", "zh"]).map(shipped_language))
def test_any_text_splits_alike_compiled_interpreted_and_alone(texts, language):
    jit.expect()
    compiled, encoded = tokenise(from_strings(texts), language), from_strings(texts)
    assert len(compiled.text_offsets) == len(texts) + 1
    assert split(*texts, language=language) == " | ".join(
        filter(None, (split(text, language=language) for text in texts))
    )
    starts, ends = sentence_spans(encoded, 0, compiled)
    assert (starts < ends).all() and (ends[:-1] <= compiled.starts[compiled.sentence_offsets[1:-1]]).all()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jit, "INTERPRETED_BYTES", 1 << 60)
        interpreted = tokenise(encoded, language)
    for field in ("hashes", "marks", "starts", "ends", "sentence_offsets", "text_offsets"):
        assert getattr(compiled, field).tolist() == getattr(interpreted, field).tolist()


@given(st.text("abcxyz ,!\n'", max_size=60))
def test_plain_words_match_a_regular_expression(text):
    sentences = [re.findall(r"[a-z]+(?:'[a-z]+)*", part) for part in re.split(r"[!\n]", text)]
    assert split(text) == " | ".join(" ".join(words) for words in sentences if words)


@settings(max_examples=200)
@given(st.text("abdnot éñüÅøçάжд.,'\" 5😀", max_size=40))
def test_other_spellings_give_the_plain_form(text):
    forms = [text.upper(), text.title(), unicodedata.normalize("NFD", text), text.replace("'", "’"), html.escape(text)]
    assert {split(form) for form in forms} == {split(text)}


def test_decorated_sentences_get_the_plain_label(model):
    plain = "The café wasn't clean 😡 and the room was dirty."
    forms = [plain.upper(), plain.replace("'", "’"), unicodedata.normalize("NFD", plain), plain.replace(" 😡 ", "😡")]
    forms.append("<p>The caf&eacute; wasn&#39;t <b>clean</b> &#x1F621; and the room was dirty.</p>")
    assert model.scores(forms).tolist() == model.scores([plain]).tolist() * 5
    assert model.predict([plain]) == ["negative"]


def test_huge_texts_work_and_larger_ones_are_refused(model_alone, train):
    model = model_alone
    huge = "the room was dirty " * 550_000
    assert model.predict([huge, "😀" * 100_000, "<b " * 300_000, "&amp" * 300_000]) == ["negative", *["neutral"] * 3]
    assert train([(huge, 1), ("😀" * 100_000, 5)]).info()["words"] == 2_300_000
    with pytest.raises(BcmrError, match="limit of 16 MB"):
        model.predict(["x" * (MAX_TEXT_BYTES + 1)])
