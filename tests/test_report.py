"""The report through its command: what it counts, and what the page says."""

import csv
import html
import random
import re

import numpy as np
import pyarrow as pa
import pytest

from bcmr import BcmrError
from bcmr.corpus.source import distinct_strings
from bcmr.report import excerpts, findings, gather, page
from bcmr.report.drawing import explanation_html
from bcmr.report.periods import to_periods, without_times
from bcmr.text.texts import from_strings
from bcmr.text.tokeniser import tokenise
from tools.corpora import COMPLAINTS, SUBJECTS, made_up_rows
from tools.data import write_rows

ATTACK = "The room was awful <script>document.title='run'</script> <img src=x onerror=alert(1)> </template></script>."


def dated_rows():
    """The queue gets worse in the second half of the year, and only at the Harbour. Nobody wrote in March."""
    generator = random.Random(0)
    rows = made_up_rows(2400, seed=5)
    for number, row in enumerate(rows):
        month = number // 200 + 1
        row.update(
            guest=f"Secret Name {number}",
            hotel=generator.choice(["Harbour", "Garden", "<i>=Mill"]),
            date=f"2024-{month - (month == 3):02}-15",
        )
        if number >= 1200 and row["hotel"] == "Harbour" and generator.random() < 0.5:
            row["text"] += " The queues were terrible."
            row["stars"] = max(row["stars"] - 1, 1)
    extra = [
        (ATTACK, 1),
        ("The bed was filthy. The shower was dreadful. Never again. Avoid this place!", 5),
        ("", 4),
        ("A rat ran by. The rate was awful. Write to ann@example.com or ring +44 (0)20 7946 0958.", 1),
    ]
    return (
        rows
        + [{**rows[0], "hotel": "Garden", "text": text, "stars": stars} for text, stars in extra]
        + [{**rows[0], "text": "The wifi was awful, " * 6}] * 50
    )


def make_report(cli, model_path, folder, rows, *options):
    """The table by group and subject."""
    source = write_rows(folder / "in.jsonl", rows)
    cli("report", "-m", model_path, source, "-o", folder / "report.html", "--csv", folder / "table.csv", *options)
    with open(folder / "table.csv", encoding="utf-8") as file:
        return {(row["group"], row["subject"]): row for row in csv.DictReader(file)}


def page_text(folder):
    body = (folder / "report.html").read_text("utf-8").partition("<main>")[2].partition("</main>")[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", body)).split())


def sides(table, subject):
    return int(table["", subject]["negative_reviews"]), int(table["", subject]["positive_reviews"])


def texts(*written):
    return [{"text": text} for text in written]


def test_subjects_groups_trends_and_costs(cli, model_path, tmp_path):
    table = make_report(cli, model_path, tmp_path, dated_rows(), "--by", "hotel", "--date-column", "date")
    subjects = [subject for group, subject in table if not group]
    assert subjects[0] == "queue" and set(SUBJECTS) <= set(subjects) and not set(COMPLAINTS) & set(subjects)
    keys = ("", "queue"), ("", "pool"), ("Harbour", "queue"), ("Garden", "queue"), ("Garden", "pool")
    assert [table[key]["verdict"] for key in keys] == ["worse", "cannot tell", "worse", "better", "cannot tell"]
    assert [table[key]["compared_with"] for key in keys[1:3]] == ["before", "the others"]
    assert [table[hotel, "queue"]["trend"] for hotel in ("Harbour", "Garden")] == ["worse", "cannot tell"]
    assert float(table["2024-12", "queue"]["share_low"]) > float(table["2024-01", "queue"]["negative_share"])
    assert 0 < float(table["", "queue"]["cost_low"]) < float(table["", "queue"]["cost_high"])
    text = page_text(tmp_path)
    assert "What to fix first queue Costs" in text and "Getting worse: queue." in text
    assert "49 duplicates" in text
    assert "Secret Name" not in text and str(tmp_path) not in text


def test_only_the_subject_of_a_complaint_is_blamed(cli, model_path, tmp_path):
    table = make_report(cli, model_path, tmp_path, texts("The food was excellent but the service was terrible.") * 30)
    assert (sides(table, "food"), sides(table, "service")) == ((0, 30), (30, 0))


def test_phrases_are_counted_by_review_and_quotes_differ(cli, model_path, tmp_path):
    rows = texts(
        *["The room was dirty. I say the room was dirty."] * 5,
        *["The room was not clean enough."] * 2,
        "The room wasn't clean enough.",
        *["The room was awful."] * 9,
    )
    make_report(cli, model_path, tmp_path, rows)
    text = page_text(tmp_path)
    assert "dirty 5 " in text and text.index("dirty 5") < text.index("awful 9")
    assert text.count("The room was awful.") == 1 and "room was dirty." in text
    assert re.search(r">[^<]*not clean[^<]*</mark>", (tmp_path / "report.html").read_text("utf-8"))


def test_topics_group_and_hide_subjects(cli, model_path, tmp_path):
    (tmp_path / "topics.txt").write_text("# ours\nwaiting: queue, front desk\nhide: lobby\nspa\n")
    rows = texts(
        "The queue was awful. The front desk was awful.",
        "The queues were dirty.",
        "The front desk was superb.",
        "The door was awful. The lobbies were awful.",
        "The queue is there.",
    )
    table = make_report(cli, model_path, tmp_path, rows, "--topics", tmp_path / "topics.txt")
    assert (sides(table, "waiting"), sides(table, "spa")) == ((2, 1), (0, 0))
    assert {subject for _, subject in table} == {"waiting", "door", "spa", findings.WHOLE_REVIEW}


def test_every_group_is_in_the_table_and_small_ones_rank_fairly(cli, model_path, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "GROUPS_SHOWN", 60)
    bad, good = "The room was awful.", "The room was superb."
    shops = {f"shop {number}": [bad] * (number % 4) + [good] * 12 for number in range(2100)}
    shops |= {"one bad review": [bad], "worst": [bad] * 40 + [good] * 10}
    rows = [{"text": text, "shop": shop} for shop, written in shops.items() for text in written]
    table = make_report(cli, model_path, tmp_path, rows, "--by", "shop")
    groups = [group for group, subject in table if group and subject == "room"]
    assert sorted(groups) == sorted(shops) and groups[0] == "worst"
    assert [group for group in groups if table[group, "room"]["verdict"] == "worse"] == ["worst"]
    assert "the worst 60 of 2,102" in page_text(tmp_path)


def test_a_short_review_that_repeats_on_one_date_alone_is_a_copy(cli, model_path, tmp_path):
    rows = [{"text": "The room was awful.", "date": f"2024-01-{day // 2 + 1:02}"} for day in range(50)]
    rows += [{"text": "The pool was awful.", "date": "2024-01-09"}] * 10
    table = make_report(cli, model_path, tmp_path, rows, "--date-column", "date")
    assert (sides(table, "room"), sides(table, "pool")) == ((50, 0), (1, 0))


def test_the_page_says_when_there_is_nothing_or_it_cannot_be_trusted(cli, model_path, tmp_path):
    make_report(cli, model_path, tmp_path, texts("The room was superb.", "Highly recommended!"))
    assert "No complaints were found." in page_text(tmp_path) and "The model" not in page_text(tmp_path)
    make_report(cli, model_path, tmp_path, [{**row, "stars": 6 - row["stars"]} for row in made_up_rows(100)])
    assert page_text(tmp_path).index("The model agrees with") < page_text(tmp_path).index("What to fix first")
    make_report(cli, model_path, tmp_path, texts("The zorblat qwerfed snargly blemtastic."))
    assert "The model knows only" in page_text(tmp_path)


def test_a_file_in_another_language_is_refused(cli, model_path, tmp_path):
    russian = "Номер был очень грязный, и завтрак нам совсем не понравился, день {}."
    rows = texts(*map(russian.format, range(60)))
    with pytest.raises(BcmrError, match="Russian"):
        make_report(cli, model_path, tmp_path, rows)
    table = make_report(cli, model_path, tmp_path, rows[:3] + made_up_rows(100))
    assert table["", "room"]["all_reviews"] == "100" and "Left out 3 review(s)" in page_text(tmp_path)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("mail j.o'e+x@post.example.org.", "mail j.o'xxxxx."),
        (
            "ring +1 (555) 010-9999 or 06.12.34.56.78 or 555-0199 or 98480 22338",
            "ring xxxxx or xxxxx or xxxxx or xxxxx",
        ),
        ("&quot;a&#64;b.com&quot;<br />R&D", '"xxxxx"\nR&D'),
        ("on 2019-05-25 at 10.30 we paid 1,250.00, in the 500-1000 range @ home", None),
    ],
)
def test_addresses_and_phone_numbers_are_masked(text, shown):
    assert excerpts.masked(from_strings([text])).text(0) == (shown or text)


def noisy_rows(count):
    """Many words that mean nothing, which a model can only memorise."""
    generator = random.Random(0)
    rows = []
    for number in range(count):
        stars = generator.choice([1, 5, 5])
        words = [f"w{generator.randrange(2500)}" for _ in range(21)]
        text = " ".join(
            f"The {generator.choice(SUBJECTS)} was {' '.join(words[start : start + 7])}." for start in (0, 7, 14)
        )
        rows.append({"text": text, "stars": stars, "date": f"{2020 + 4 * number // count}-01-01"})
    return rows


def test_training_on_half_of_an_unchanging_corpus_fakes_no_trend(cli, train, tmp_path):
    rows = noisy_rows(6000)
    model = train([(row["text"], row["stars"]) for row in rows[:3000]])
    seen, unseen = (
        np.mean(np.array(model.predict(row["text"] for row in half if row["stars"] == 1)) == "negative")
        for half in (rows[:3000], rows[3000:])
    )
    assert seen > unseen + 0.2
    table = make_report(cli, model.generation.folder, tmp_path, rows, "--date-column", "date")
    assert {row["verdict"] for row in table.values()} == {"cannot tell"}
    assert "trained on 3,000 of these" in page_text(tmp_path)


def test_a_held_out_score_is_that_of_a_model_without_the_review(train):
    rows = [(row["text"], row["stars"]) for row in noisy_rows(1500)]

    def held_out_score(model, text):
        tokens = tokenise(from_strings([text]), model.language)
        return model.scorer.scores(gather.match_held_out(model, tokens)[0], np.arange(4)).scores.tolist()

    full = train(rows)
    for number in range(6):
        without = train(rows[:number] + rows[number + 1 :])
        assert held_out_score(full, rows[number][0]) == pytest.approx(
            held_out_score(without, rows[number][0]), abs=0.02
        )


def test_a_large_file_is_counted_whole_and_says_what_share_is_searched(cli, model_path, tmp_path, monkeypatch, request):
    rows = made_up_rows(400)
    whole = make_report(cli, model_path, tmp_path, rows)
    assert "Every review is searched" in page_text(tmp_path)
    request.getfixturevalue("tiny_buffers")
    monkeypatch.setattr(findings, "SAMPLE_BYTES", 14_000)
    assert make_report(cli, model_path, tmp_path, rows[::-1]) == whole
    assert re.search(r"room for a random [23]\d% of the reviews", page_text(tmp_path))


def test_the_page_stays_within_its_size_however_the_text_packs(cli, model_path, tmp_path, monkeypatch):
    monkeypatch.setattr(excerpts, "PACKED_BYTES", 400_000)
    generator = random.Random(0)
    rows = texts(*(f"The room was awful and we left. {generator.randbytes(500).hex()}" for _ in range(1200)))
    make_report(cli, model_path, tmp_path, rows, "--language", "en")
    assert (tmp_path / "report.html").stat().st_size < 450_000 and "room for a random" in page_text(tmp_path)


def test_an_explanation_is_drawn_as_text(model):
    drawn = explanation_html(model, model.explain(ATTACK))
    assert "<script" not in drawn and '<mark class="con">awful</mark>' in drawn and "bad reviews" in drawn
    assert "<mark" not in explanation_html(model, model.explain("We arrived on Monday."))


def periods(values, period=None, date_format=None):
    slices, names, _ = to_periods("date", *distinct_strings(without_times(pa.array(values))), period, date_format)
    return [names[position] if position >= 0 else None for position in slices]


def test_dates():
    forms = [
        "2024-02-01",
        "2024-02-01T23:10:00Z",
        "2024/2/1 9:05",
        "Feb 1, 2024",
        "Thu, 1st February 2024",
        "20240201",
        "1706745600",
        "1706745600000",
    ]
    assert periods([*forms, ""], "day") == ["2024-02-01"] * len(forms) + [None]
    assert (
        periods(["01/02/2024", "13/02/2024"], "month")
        == periods(["02/01/2024", "02/13/2024"], "month")
        == ["2024-02"] * 2
    )
    assert periods(["01.02.2024"], "quarter", "%d.%m.%Y") == ["2024 Q1"]
    for values in (["01/02/2024", "03/04/2024"], ["13/02/2024", "02/13/2024"], ["soon"]):
        with pytest.raises(BcmrError, match="--date-format"):
            periods(values)
