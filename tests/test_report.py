import csv
import os
import random
import shutil

import numpy as np
import pyarrow as pa
import pytest

from bcmr import BcmrError
from bcmr.corpus.source import distinct_strings
from bcmr.report import gather
from bcmr.report.periods import to_periods, without_times
from bcmr.text.texts import from_strings
from bcmr.text.tokeniser import tokenise
from tools.corpora import COMPLAINTS, SUBJECTS, made_up_rows
from tools.data import write_rows

ATTACK = "The room was awful <script>document.title='run'</script> <img src=x onerror=alert(1)> </template></script>."


def dated_rows():
    """The queue gets worse in the second half of the year, and only at the Harbour."""
    generator = random.Random(0)
    rows = made_up_rows(2400, seed=5)
    for number, row in enumerate(rows):
        row.update(
            guest=f"Secret Name {number}",
            hotel=generator.choice(["Harbour", "Garden", "<i>=Mill"]),
            date=f"2024-{number // 200 + 1:02}-15",
        )
        if number >= 1200 and row["hotel"] == "Harbour" and generator.random() < 0.5:
            row["text"] += " The queues were terrible."
    extra = [(ATTACK, 1), ("The bed was filthy. The shower was dreadful. Never again. Avoid this place!", 5), ("", 4)]
    return (
        rows
        + [{**rows[0], "text": text, "stars": stars} for text, stars in extra]
        + [{**rows[0], "text": "The lift was awful, " * 6}] * 50
    )


def make_report(cli, model_path, folder, rows, *options):
    cli(
        "report",
        "-m",
        model_path,
        write_rows(folder / "in.jsonl", rows),
        "-o",
        folder / "report.html",
        "--csv",
        folder / "table.csv",
        *options,
    )
    with open(folder / "table.csv", encoding="utf-8") as file:
        return {(row["group"], row["subject"]): row for row in csv.DictReader(file)}


def test_subjects_groups_and_trends(cli, model_path, tmp_path):
    table = make_report(cli, model_path, tmp_path, dated_rows(), "--by", "hotel", "--date-column", "date")
    subjects = [subject for group, subject in table if not group]
    assert subjects[0] == "queue" and set(SUBJECTS) <= set(subjects) and not set(COMPLAINTS) & set(subjects)
    assert table["", "lift"]["negative_reviews"] == "1"
    assert [
        table[key]["verdict"]
        for key in (("", "queue"), ("", "pool"), ("Harbour", "queue"), ("Garden", "queue"), ("Garden", "pool"))
    ] == [
        "worse",
        "cannot tell",
        "worse",
        "better",
        "cannot tell",
    ]
    assert float(table["2024-12", "queue"]["share_low"]) > float(table["2024-01", "queue"]["negative_share"])
    assert "Secret Name" not in (page := (tmp_path / "report.html").read_text("utf-8")) and str(tmp_path) not in page


def test_topics_count_each_review_once(cli, model_path, tmp_path):
    (tmp_path / "topics.txt").write_text("# ours\nwaiting: queue, front desk\n")
    texts = [
        "The queue was awful. The front desk was awful.",
        "The queues were dirty.",
        "The front desk was superb.",
        "The front door was awful.",
    ]
    table = make_report(
        cli,
        model_path,
        tmp_path,
        [{"text": text} for text in [*texts, "The queue is there."]],
        "--topics",
        tmp_path / "topics.txt",
    )
    assert (table["", "waiting"]["negative_reviews"], table["", "waiting"]["positive_reviews"]) == ("2", "1")
    assert ("", "queue") not in table and ("", "door") in table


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
    assert "trained on 3,000 of these" in (tmp_path / "report.html").read_text("utf-8")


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


def test_a_large_file_is_sampled_and_says_so(cli, model_path, tmp_path, monkeypatch, tiny_buffers):
    monkeypatch.setattr(gather, "SAMPLE_BYTES", 5000)
    rows = made_up_rows(400)
    assert int(make_report(cli, model_path, tmp_path, rows)["", "room"]["all_reviews"]) == 400
    assert "random sample of" in (tmp_path / "report.html").read_text("utf-8")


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


def test_in_a_browser(cli, model_path, tmp_path):
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not chromium and not os.environ.get("BCMR_REQUIRE_BROWSER"):
        pytest.skip("Chromium is not installed, so the report was not tested in a browser")
    from playwright.sync_api import sync_playwright

    make_report(cli, model_path, tmp_path, dated_rows(), "--by", "hotel", "--date-column", "date")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        ).new_page(viewport={"width": 360, "height": 740})
        requests, problems = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", problems.append)
        page.on("console", problems.append)
        page.goto((tmp_path / "report.html").as_uri())
        assert "queue" in page.inner_text("#trend") and "<i>=Mill" in page.inner_text("main")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

        page.fill("#search", "onerror")
        assert page.inner_text(
            "#found"
        ) == "1 found" and "<img src=x onerror=alert(1)> </template></script>" in page.inner_text("#results")
        page.fill("#search", "breakfast")
        page.select_option("#label", "negative")
        assert page.locator("#results li.negative").count() == page.locator("#results li").count() == 20
        page.click("#results mark.con")
        assert "times in positive reviews" in page.inner_text("#results .counts")
        page.click("text=rated positive but read as the opposite")
        assert page.locator("details[open] li", has_text="row 2402").first.is_visible()
        with page.expect_download() as download:
            page.click("text=Download the table")
        assert download.value.path().read_bytes() == (tmp_path / "table.csv").read_bytes()
        assert page.title().startswith("What") and page.locator("img").count() == 0
        assert not problems and [url for url in requests if not url.startswith(("file:", "data:"))] == []
