import csv
import datetime
import io
import json
import subprocess

import pyarrow as pa
import pyarrow.parquet
import pytest

import bcmr
from bcmr import BcmrError
from bcmr.corpus.options import ReadOptions
from bcmr.labelling.labels import Labeller, Request
from bcmr.labelling.stream import label_lines
from tests.conftest import COMMAND, run
from tools.data import read_rows, write_rows

TABLE = [
    ["id", "date", "Review", "note"],
    ["007", "01/02/2024", "The room was dirty.\nNever again.", ""],
    ["1e3", "2024-02-01", "", "NA"],
    ["-5", "", 'The "pool" was wonderful, café too.', " padded "],
    ["0.10", "x", "   ", "null"],
]
LABELS = ["negative", "", "positive", ""]


def csv_rows(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def save_csv(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
def test_cells_come_back_unchanged(form, cli, model, model_path, tmp_path):
    out = tmp_path / f"out.{form}"
    cli("predict", "-m", model_path, save_csv(tmp_path / "in.csv", TABLE), "-o", out)
    readers = {
        "csv": lambda: list(csv.DictReader(io.StringIO(out.read_bytes().decode(), newline=""))),
        "jsonl": lambda: read_rows(out),
        "parquet": lambda: pyarrow.parquet.read_table(out).to_pylist(),
    }
    records = readers[form]()
    assert list(records[0]) == [*TABLE[0], "sentiment", "sentiment_score"]
    assert [list(record.values())[:4] for record in records] == TABLE[1:]
    assert [record["sentiment"] for record in records] == LABELS
    assert float(records[0]["sentiment_score"]) == pytest.approx(model.explain(TABLE[1][2]).score, abs=1e-6)
    assert not records[1]["sentiment_score"]


def test_order_holds_across_blocks(cli, model, model_path, corpus, rows, tiny_buffers):
    out, err = cli("predict", "-m", model_path, corpus)
    records = list(map(json.loads, out.splitlines()))
    assert [{"text": record["text"], "stars": record["stars"]} for record in records] == rows
    assert [record["sentiment"] for record in records] == model.predict(row["text"] for row in rows)
    assert "The model agrees with 9" in err and "another domain" not in err


def test_json_fields_survive_even_when_they_first_appear_late(cli, model_path, tmp_path):
    records = [{"text": "Lovely.", "id": 2**70}] * 600 + [{"text": None, "extra": {"a": [1]}, "sentiment": "mine"}, {}]
    path = write_rows(tmp_path / "in.jsonl", records)
    path.write_text(path.read_text() + "{broken\n")
    *kept, broken = map(json.loads, cli("predict", "-m", model_path, path).out.splitlines())
    assert [
        {name: value for name, value in record.items() if not name.startswith("bcmr_")} for record in kept
    ] == records
    assert (kept[0]["bcmr_sentiment"], broken["input"], broken["bcmr_sentiment"]) == ("positive", "{broken", "")
    table = csv_rows(cli("predict", "-m", model_path, path, "--format", "csv").out)
    assert (table[1][1], table[601][:4], len(table)) == (str(2**70), ["", "", '{"a": [1]}', "mine"], 604)


def test_parquet_keeps_its_types(cli, model_path, tmp_path):
    table = pa.table(
        {
            "text": ["Awful.", None],
            "day": [datetime.date(2024, 2, 1), None],
            "tags": [["a"], []],
            "price": [float("nan"), 1.5],
        }
    )
    pyarrow.parquet.write_table(table, tmp_path / "in.parquet")
    cli("predict", "-m", model_path, tmp_path / "in.parquet", "-o", tmp_path / "out.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet").select(range(3)) == table.select(range(3))
    first = json.loads(
        cli("predict", "-m", model_path, tmp_path / "in.parquet", "--format", "jsonl").out.splitlines()[0]
    )
    assert (first["day"], first["tags"], first["price"], first["sentiment"]) == ("2024-02-01", ["a"], None, "negative")


def test_formulas_are_escaped_in_csv_only(cli, model_path, tmp_path):
    cells = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=1", "-4.5", "+7", "-", "a=b"]
    path = save_csv(tmp_path / "in.csv", [["text", "=name"], *([cell, cell] for cell in cells)])
    header, *rows = csv_rows(cli("predict", "-m", model_path, path).out)
    assert header[1] == "'=name"
    assert [row[1] for row in rows] == ["'" + cell for cell in cells[:5]] + cells[5:]
    assert [
        json.loads(line)["text"]
        for line in cli("predict", "-m", model_path, path, "--format", "jsonl").out.splitlines()
    ] == cells


def test_sentences_and_explanations(cli, model_path, tmp_path):
    out = cli("predict", "-m", model_path, save_csv(tmp_path / "in.csv", TABLE), "--sentences", "--explain").out
    records = list(csv.DictReader(io.StringIO(out, newline="")))
    assert [(record["id"], record["source_row"], record["sentence"], record["sentiment"]) for record in records] == [
        ("007", "2", "The room was dirty.", "negative"),
        ("007", "2", "Never again.", "negative"),
        ("1e3", "3", "", ""),
        ("-5", "4", TABLE[3][2], "positive"),
        ("0.10", "5", "", ""),
    ]
    assert records[0]["sentiment_evidence"].startswith("dirty -")


def test_sentences_of_a_huge_review_stay_linear(cli, model_path, tmp_path):
    path = save_csv(tmp_path / "in.csv", [["text"], ["The bed was awful. " * 5000]])
    out = cli("predict", "-m", model_path, path, "--sentences").out
    assert len(csv_rows(out)) == 5001 and len(out) < 10 * path.stat().st_size


def test_plain_lines_and_empty_tables(cli, model_path, tmp_path):
    (tmp_path / "lines.txt").write_text('Lovely, really\n"Awful" room\n\nDirty, dark, damp\n')
    assert [row[0] for row in csv_rows(cli("predict", "-m", model_path, tmp_path / "lines.txt").out)] == [
        "text",
        "Lovely, really",
        '"Awful" room',
        "",
        "Dirty, dark, damp",
    ]
    assert csv_rows(cli("predict", "-m", model_path, save_csv(tmp_path / "none.csv", TABLE[:1])).out) == [
        [*TABLE[0], "sentiment", "sentiment_score"]
    ]


def test_output_is_atomic_and_never_the_input(cli, model_path, tmp_path, tiny_buffers):
    path = save_csv(tmp_path / "in.csv", TABLE[:1] + TABLE[1:] * 300)
    (tmp_path / "link.csv").symlink_to(path)
    with pytest.raises(BcmrError, match="is the input"):
        cli("predict", "-m", model_path, path, "-o", tmp_path / "link.csv")
    path.write_text(path.read_text() + '9,,"never closed\n')
    (tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(BcmrError, match="quote"):
        cli("predict", "-m", model_path, path, "-o", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "earlier" and len(list(tmp_path.iterdir())) == 3


def test_a_model_from_the_wrong_domain_is_exposed(cli, model_path, rows, tmp_path):
    path = write_rows(tmp_path / "in.jsonl", ({**row, "stars": 6 - row["stars"]} for row in rows))
    assert "another domain" in cli("predict", "-m", model_path, path).err


@pytest.mark.parametrize("command", [["predict", "-"], ["lookup", "--json"]])
def test_streams_answer_each_line_before_the_next_arrives(command, model_path):
    with subprocess.Popen(
        [*COMMAND, *command, "-m", model_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    ) as process:
        for text, label in (("The bed was awful.", "negative"), ("The bed was superb.", "positive")):
            print(json.dumps({"text": text}) if "-" in command else text, file=process.stdin)
            answer = json.loads(process.stdout.readline())
            assert (answer["text"], answer.get("sentiment") or answer["label"]) == (text, label)


def test_a_stream_survives_bad_lines(model_path):
    lines = [
        '{"id": "007", "text": "Awful.", "n": 1.10}',
        "oops",
        "[1]",
        "",
        '{"id": 2}',
        '{"review": "Lovely.", "sentiment": 1}',
    ]
    out = run("predict", "-", "-m", model_path, "--explain", stdin="\n".join(lines)).stdout
    first, *errors, textless, last = map(json.loads, out.splitlines())
    assert out.startswith(lines[0][:-1]) and first["sentiment"] == "negative" and "awful" in first["sentiment_evidence"]
    assert [error["line"] for error in errors] == [2, 3, 4] and all(error["error"] for error in errors)
    assert (textless["sentiment"], last["sentiment"], last["bcmr_sentiment"]) == ("", 1, "positive")


def streamed(model, records, options=None, **request):
    lines = io.BytesIO("".join(json.dumps(record) + "\n" for record in records).encode())
    answers = label_lines(Labeller(model, Request(**request)), lines, options or ReadOptions())
    return [json.loads(line) for some in answers for line in some.splitlines()]


def test_a_stream_finds_its_column_as_a_file_does(model):
    text = "The bed was awful."
    for record, options in (
        ({"id": 1, "opinion": text, "by": "Jo"}, None),
        ({"Review Text": text, "note": "Lovely and clean room."}, ReadOptions.of("review_text")),
        ({"content": {"label": text}}, None),
    ):
        assert streamed(model, [record], options)[0]["sentiment"] == "negative"
    assert "no column 'body'" in streamed(model, [{"text": text}], ReadOptions.of("body"))[0]["error"]


@pytest.mark.parametrize("flags", [{"sentences": True, "explain": True}, {"probabilities": True, "top": 2}])
def test_a_stream_gives_what_a_file_does(flags, cli, model, model_path, tmp_path):
    texts = ["Awful bed. Lovely pool!", "", "No comment is available.", "Номер грязный.", "!!", "The room was clean."]
    records = [{"id": number, "text": text} for number, text in enumerate(texts)]
    arguments = [f"--{name}" + f"={value}" * (value is not True) for name, value in flags.items()]
    out, err = cli("predict", "-m", model_path, write_rows(tmp_path / "in.jsonl", records), *arguments)
    answers = streamed(model, records, **flags)
    assert list(map(json.loads, out.splitlines())) == answers
    assert {answer["sentiment"] for answer in answers if answer["id"] in (1, 2, 3)} == {""}
    assert "3 have no label: 1 blank, 1 a site's stand-in for no comment, 1 in a script" in err


def test_probabilities_and_runners_up(model):
    [chances] = model.probabilities(["The bed was awful."])
    [every] = streamed(model, [{"text": "The bed was awful."}], probabilities=True)
    assert [every[f"sentiment_probability_{name}"] for name in model.classes] == pytest.approx(chances, abs=1e-6)
    [top] = streamed(model, [{"text": "The bed was awful."}], probabilities=True, top=9)
    for column, code in zip(["sentiment", "sentiment_2", "sentiment_3"], (-chances).argsort(), strict=True):
        assert top[column] == model.classes[code]
        assert top[f"{column}_probability"] == pytest.approx(chances[code], abs=1e-6)


def test_sets_of_labels(cli, tmp_path):
    topics = {"my invoice is wrong": ["bill"], "the parcel is late": ["post"], "invoice and parcel": ["bill", "post"]}
    pairs = [(f"{text} {number}", labels) for number in range(60) for text, labels in topics.items()]
    model = bcmr.train(pairs, tmp_path / "model", method="sse-w")
    path = write_rows(tmp_path / "in.jsonl", [{"text": text} for text in [*topics, ""]])
    found = [json.loads(line) for line in cli("predict", "-m", tmp_path / "model", path).out.splitlines()]
    assert [sorted(record["sentiment"]) for record in found] == [*topics.values(), []]
    assert found == streamed(model, read_rows(path))
    table = csv_rows(cli("predict", "-m", tmp_path / "model", path, "--format", "csv").out)
    assert table[3][1] == "; ".join(found[2]["sentiment"])


def test_subjects_have_a_row_for_each_mention(cli, model_path, tmp_path):
    sentence = "The bed was awful, but the pool was wonderful."
    path = save_csv(tmp_path / "in.csv", [["text"], ["We came by car."], [f"We came by bus. {sentence}"]])
    (tmp_path / "topics.txt").write_text("sleep: bed\nswimming: pool\n")
    out = cli("predict", "-m", model_path, path, "--subjects", "--topics", tmp_path / "topics.txt").out
    assert [row[1:5] for row in csv_rows(out)] == [
        ["source_row", "subject", "sentence", "sentiment"],
        ["2", "", "", ""],
        ["3", "sleep", sentence, "negative"],
        ["3", "swimming", sentence, "positive"],
    ]


def test_evidence_is_that_of_lookup(cli, model, model_path):
    text = "Dirty, dirty, dirty bed. Magnificent."
    [record] = streamed(model, [{"text": text}], explain=True)
    looked_up = json.loads(cli("lookup", "-m", model_path, "--json", text).out)["evidence"]
    strongest = sorted(looked_up, key=lambda item: -abs(item["weight"]))[:3]
    shown = record["sentiment_evidence"].split("; ")
    assert len(shown) == 3 and len({(item["kind"], item["pattern"]) for item in looked_up}) == len(looked_up)
    for part, item in zip(shown, strongest, strict=True):
        assert part.startswith(f"{item['pattern']} {item['weight']:+.2f}")
        assert ("word list" in part) == (item["kind"] == "word list")


def test_a_late_field_starts_the_copy_again(cli, model_path, tmp_path, tiny_buffers):
    path = write_rows(tmp_path / "in.jsonl", [{"text": "Lovely."}] * 600 + [{"text": "Awful.", "sentiment": "mine"}])
    cli("predict", "-m", model_path, path, "-o", tmp_path / "out.csv")
    header, *rows = csv_rows((tmp_path / "out.csv").read_text())
    assert (header[:3], rows[-1][:3]) == (["text", "sentiment", "bcmr_sentiment"], ["Awful.", "mine", "negative"])
    cli("predict", "-m", model_path, path, "-o", tmp_path / "out.jsonl")
    assert len(rows) == 601 and read_rows(tmp_path / "out.jsonl")[0]["bcmr_sentiment"] == "positive"


def test_an_object_in_place_of_the_text_is_not_scored(cli, model_path, tmp_path):
    records = [{"text": {"awful": 1}}, {"text": "Lovely."}, {"text": "Awful."}]
    out, err = cli("predict", "-m", model_path, write_rows(tmp_path / "in.jsonl", records))
    assert [json.loads(line)["sentiment"] for line in out.splitlines()] == ["", "positive", "negative"]
    assert "in place of the text" in err and out.startswith('{"text": {"awful": 1}')


def test_notes_on_trained_reviews_and_an_empty_column(cli, model_path, corpus, rows, tmp_path):
    assert "It was trained on about" in cli("predict", "-m", model_path, corpus).err
    new = write_rows(tmp_path / "new.jsonl", ({**row, "text": row["text"] + " We came by car."} for row in rows[:99]))
    assert "trained on" not in cli("predict", "-m", model_path, new).err
    books = save_csv(tmp_path / "books.csv", [["Title", "My Review"], ["The name of a book", ""]])
    assert "'My Review' is empty in every row" in cli("predict", "-m", model_path, books).err
