import random
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bcmr import BcmrError
from bcmr.text import detection
from bcmr.text.language import Language, code_of, language_names, shipped_language
from bcmr.text.scripts import common_scripts, in_unknown_script
from bcmr.text.texts import from_strings
from tests.conftest import digest, pairs
from tools.data import write_rows

WRITTEN = {
    path.stem: {
        part: {kind: text.splitlines() for kind, text in kinds.items()}
        for part, kinds in tomllib.loads(path.read_text("utf-8")).items()
    }
    for path in sorted(Path(__file__).with_name("languages").glob("*.toml"))
}
RUSSIAN = {
    "good": ["Номер чистый и светлый.", "Завтрак очень вкусный.", "Персонал всегда вежливый.", "Приедем ещё раз."],
    "bad": ["Номер грязный и тёмный.", "Завтрак совсем холодный.", "Персонал всегда грубый.", "Больше не приедем."],
    "narrative": ["Мы приехали в понедельник.", "Бронировали через сайт."],
}


def reviews(code, count=300):
    lines, generator = RUSSIAN if code == "ru" else WRITTEN[code]["corpus"], random.Random(0)
    rows = []
    for number in range(count):
        sentences = [generator.choice(lines["narrative"]), *generator.sample(lines["good" if number % 2 else "bad"], 2)]
        generator.shuffle(sentences)
        rows.append({"text": " ".join(sentences), "stars": 5 if number % 2 else 1})
    return rows


@pytest.mark.parametrize("code", WRITTEN)
def test_the_language_is_found_and_its_sentences_are_right(code, train, notes):
    model = train(pairs(reviews(code)))
    assert (model.info()["language"], model.info()["languages"]) == (code, {code: 1.0})
    assert f"as {language_names()[code]}" in notes
    labels = {text: label for label, texts in WRITTEN[code]["test"].items() for text in texts}
    assert len(labels) == 30
    assert labels.keys().isdisjoint(line for lines in WRITTEN[code]["corpus"].values() for line in lines)
    wrong = [text for text, label in zip(labels, model.predict(list(labels)), strict=True) if label != labels[text]]
    assert len(wrong) <= 3, wrong
    assert not model.scores(["pain", "wonderful"]).any(), "English words carry no weight here"


def test_a_mixed_corpus_says_so_whatever_its_order_and_files(train, notes, rows, tmp_path):
    mixed = reviews("de", 500) + rows[:150]
    model = train(pairs(mixed))
    shares = model.info()["languages"]
    assert list(shares) == ["de", "en"] and 0.6 < shares["de"] < 0.85
    assert f"{shares['de']:.0%} German, {shares['en']:.0%} English, and are read as German" in notes
    files = [write_rows(tmp_path / f"{start}.jsonl", mixed[::-1][start : start + 220]) for start in (0, 220, 440)]
    again = train(files)
    assert (again.info()["languages"], digest(again)) == (shares, digest(model))


def test_a_language_without_a_file_is_counted_plainly(train, notes):
    model = train(pairs(reviews("ru", 100)))
    assert model.language.name == "Russian" and "no rules for Russian" in notes
    assert model.predict(["Очень вкусный", "Грязный", "Dirty"]) == ["positive", "negative", ""]


def test_the_flag_overrides_and_english_is_assumed_of_too_little(train, notes):
    assert train(pairs(reviews("es", 40)), language="Italian").language.code == "it"
    assert "100% Spanish, and are read as Italian" in notes
    assert train([("Très bien", 5), ("Nul", 1)]).language.code == "en"
    assert "English is assumed" in notes
    assert list(map(code_of, ["FR", "pt_BR", "zh-Hant", "dutch"])) == ["fr", "pt", "zh", "nl"]
    with pytest.raises(BcmrError, match="Unknown language 'klingon'"):
        train(pairs(reviews("es", 40)), language="klingon")


def test_a_second_run_reuses_the_scan_in_the_language_found(train, notes, tmp_path):
    path = write_rows(tmp_path / "nl.jsonl", reviews("nl", 40))
    first = train(path, shards=tmp_path / "shards")
    written = {file: file.stat().st_mtime_ns for file in (tmp_path / "shards").glob("*/scan-*/*")}
    assert digest(train(path, shards=tmp_path / "shards")) == digest(first)
    assert written and written == {file: file.stat().st_mtime_ns for file in written}


@pytest.mark.parametrize("command", ["predict", "evaluate", "report"])
def test_a_file_in_another_language_is_refused(command, cli, model_path, tmp_path):
    path, output = write_rows(tmp_path / "fr.jsonl", reviews("fr", 30)), tmp_path / "out.html"
    arguments = [command, path, "-m", model_path, *["-o", output] * (command == "report")]
    with pytest.raises(BcmrError, match=r"100% French, and this model reads English.*--language en"):
        cli(*arguments)
    assert not output.exists()
    with pytest.raises(BcmrError, match="--language is French, and this model reads English"):
        cli(*arguments, "--language", "fr")
    cli(*arguments, "--language", "en")


def test_the_whole_file_is_judged_and_not_its_start(cli, model_path, rows, tmp_path, tiny_buffers):
    mostly_english = write_rows(tmp_path / "english.jsonl", reviews("fr", 15) + rows[:45])
    done = cli("predict", mostly_english, "-m", model_path)
    assert len(done.out.splitlines()) == 60 and "75% English, 25% French" in done.err
    mostly_french, output = write_rows(tmp_path / "french.jsonl", rows[:15] + reviews("fr", 45)), tmp_path / "out.csv"
    with pytest.raises(BcmrError, match=r"French, .* English, and this model reads English"):
        cli("predict", mostly_french, "-m", model_path, "-o", output)
    assert not output.exists()


def test_a_model_that_stored_no_language_is_not_stopped(cli, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("stored_models") / "format-1.zip", tmp_path)
    done = cli("predict", write_rows(tmp_path / "ru.jsonl", reviews("ru", 10)), "-m", tmp_path / "count")
    assert "does not record its language" in done.err and done.out.count('"neutral"') == 10


def test_plain_english_needs_no_detector():
    program = (
        "import sys; from bcmr.text.detection import language_shares; from tools.corpora import made_up_rows;"
        "print(language_shares([row['text'] for row in made_up_rows(100)]), 'py3langid' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "{'en': 1.0} False"


def test_codes_and_nonsense_are_no_language():
    generator = random.Random(0)
    assert not detection.language_shares([f"{generator.getrandbits(160):x}" for _ in range(50)])


@settings(max_examples=30)
@given(st.lists(st.text("abé中 ", max_size=12) | st.text("ab", min_size=150, max_size=170), max_size=20), st.randoms())
def test_the_sample_depends_on_the_texts_alone(texts, generator):
    shuffled, cut = generator.sample(texts * 2, 2 * len(texts)), generator.randint(0, 2 * len(texts))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(detection, "SAMPLE_SIZE", 5)
        whole = detection.sample_of(from_strings(texts))
        assert detection.merged(detection.sample_of(from_strings(p)) for p in (shuffled[:cut], shuffled[cut:])) == whole
    openings = {text.encode()[:160] for text in texts}
    assert set(whole.values()) <= openings and len(whole) == min(5, len(openings))


@given(st.lists(st.text("aZéＷж中𠀀 1😀’!", max_size=8), min_size=1, max_size=5), st.sampled_from(["latin", "cjk"]))
def test_unknown_scripts_match_a_count_of_letters(texts, script):
    def expected(text):
        latin, cyrillic, cjk = (sum(map(text.count, letters)) for letters in ("aZéＷ", "ж", "中𠀀"))
        return cyrillic + cjk > latin if script == "latin" else cyrillic > cjk or (latin > 0 and cjk == 0)

    later = from_strings(["ж", *texts]).part(1, len(texts) + 1)
    assert in_unknown_script(later, Language("xx", "Made up", (script,))).tolist() == list(map(expected, texts))


def test_a_corpus_teaches_the_scripts_that_it_uses():
    assert common_scripts(["ホテルの部屋はとても綺麗でした", "123", "朝食もおいしいですよ ok"]) == {
        "cjk",
        "hiragana",
        "katakana",
    }
    assert common_scripts(["Lovely"] * 30 + ["Отлично"]) == {"latin"}


@pytest.mark.parametrize("code", WRITTEN)
def test_no_word_is_listed_against_itself(code):
    language = shipped_language(code)
    grammar = language.stopwords + language.negators + language.trailing_negators + language.intensifiers
    assert set(language.praise).isdisjoint(language.complaints)
    assert set(language.praise + language.complaints).isdisjoint(grammar + language.groups)
