"""Every layout gives the digest of its clean twin, or a message that names the flag."""

import bz2
import csv
import gzip
import html
import io
import json
import lzma

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

import bcmr
from bcmr import BcmrError
from bcmr.corpus import streams
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.source import open_source
from bcmr.runtime.progress import Progress
from tests.conftest import digest, pairs
from tools.corpora import made_up_rows

ROWS = [(text + ' The café, they said, was "fine"; it wasn’t.', stars) for text, stars in pairs(made_up_rows(60))]
POLAR = [(text, stars > 3) for text, stars in ROWS if stars != 3]


def table(rows, delimiter=",", ending="\n", **options):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator=ending, **options).writerows(rows)
    return out.getvalue()


def lines(records, ending="\n"):
    return "".join(json.dumps(record, ensure_ascii=False) + ending for record in records)


def workbook(rows, notes=False):
    book, out = openpyxl.Workbook(), io.BytesIO()
    if notes:
        book.active.append(["Exported for the quarterly meeting"])
    sheet = book.create_sheet("Reviews") if notes else book.active
    for row in rows:
        sheet.append(row)
    book.save(out)
    return out.getvalue()


def parquet(columns):
    out = pa.BufferOutputStream()
    pyarrow.parquet.write_table(pa.table(columns), out, row_group_size=25)
    return out.getvalue().to_pybytes()


RECORDS = [{"text": text, "stars": stars} for text, stars in ROWS]
HEADED = [("text", "stars"), *ROWS]
CLEAN = lines(RECORDS).encode()
STRAYS = [("Ann", "So so.", "3.5"), ("Bob", "Fine.", "Like"), ("Cy", "Fine.", ""), ("Di", "", "5")]
LAYOUTS = {
    "nested.json": lines({**record, "votes": {"useful": 1}, "photos": [{"url": "x"}]} for record in RECORDS),
    "amazon.jsonl": lines(
        {"summary": "In a few words", "reviewText": text, "overall": float(stars)} for text, stars in ROWS
    ),
    "mixed-types.jsonl": lines(
        {"text": text, "stars": str(stars) if row % 2 else stars} for row, (text, stars) in enumerate(ROWS)
    ),
    "windows.jsonl": "\ufeff" + lines(RECORDS, "\r\n\r\n"),
    "commas.jsonl": lines(RECORDS, ",\n"),
    "utf-16.jsonl": lines(RECORDS, "\r\n").encode("utf-16"),
    "1252.jsonl": lines(RECORDS).encode("cp1252"),
    "array.json": json.dumps([{"Content": text, "Overall": f"{stars}.0"} for text, stars in ROWS], indent=2),
    "object.json": json.dumps(
        {
            "Hotel": {"Name": "x"},
            "Tags": [{"id": 1}],
            "Reviews": [{"Content": text, "Overall": stars} for text, stars in ROWS],
        }
    ),
    "utf-16.json": json.dumps({"data": RECORDS}, indent=1, ensure_ascii=False).encode("utf-16"),
    "crlf.csv": table(
        [
            ("Reviewer", "Review", "Rating"),
            *(("Jo Lee", text.replace(". ", ".\n"), stars) for text, stars in ROWS),
            *STRAYS,
        ],
        ending="\r\n",
    ),
    "cr.csv": table(HEADED, ending="\r"),
    "late-1252.csv": table(
        [
            ("Review_ID", "Rating", "Review_Text"),
            *[(7, 3, "plain " * 40)] * 1650,
            *((8, stars, text) for text, stars in ROWS),
        ]
    ).encode("cp1252"),
    "entities.csv": table([("Rating", "Text"), *((stars, html.escape(text)) for text, stars in ROWS)]),
    "semicolons.csv": table([(" Review Text ", "STARS"), *((text, f"{stars},0") for text, stars in ROWS)], ";"),
    "title.csv": "Reviews, exported in May\n\n"
    + table(
        [("Title", "Review", "StarRating"), *(("My stay", text, f"{stars}.0 out of 5 stars") for text, stars in ROWS)],
        ";",
    ),
    "padded-title.csv": table([("Reviews", ""), ("", ""), *HEADED[:9], ("", ""), (), *HEADED[9:], ("", "")]),
    "sep-line.csv": "sep=|\n" + table(HEADED, "|"),
    "backslashes.csv": table(HEADED, doublequote=False, escapechar="\\", quoting=csv.QUOTE_ALL),
    "bom.tsv": "\ufeff"
    + table(
        [("rating", "verified_reviews", "feedback"), *((stars, text, int(stars > 2)) for text, stars in ROWS)], "\t"
    ),
    "unicode-text.txt": table(HEADED, "\t", "\r\n").encode("utf-16"),
    "no-header.txt": "".join(f"{stars}\t{chr(34) * (row % 7 == 0)}{text}\n" for row, (text, stars) in enumerate(ROWS)),
    "no-header.csv": table(ROWS),
    "wrapped.csv": table(
        [
            ("id", "text", "stars"),
            *([table([(row, *pair)]).strip()] if row % 3 else (row, *pair) for row, pair in enumerate(ROWS)),
        ]
    ),
    "table.parquet": parquet({"stars": [float(stars) for _, stars in ROWS], "text": [text for text, _ in ROWS]}),
    "book.xlsx": workbook(HEADED),
    "titled.xlsx": workbook(
        [
            ["Guest reviews"],
            [],
            ["Review", "Rating"],
            *ROWS[:5],
            [],
            *((text, f"{stars},0") for text, stars in ROWS[5:]),
        ],
        notes=True,
    ),
    "rows.jsonl.gz": gzip.compress(CLEAN),
    "frames.jsonl.zst": zstandard.compress(CLEAN[:999]) + zstandard.compress(CLEAN[999:]),
    "rows.csv.bz2": bz2.compress(table(HEADED).encode()),
    "rows.jsonl.xz": lzma.compress(CLEAN),
    "fasttext.txt": "".join(
        f"__label__{'positive' if is_positive else 'negative'} {text}\n" for text, is_positive in POLAR
    ),
    "words.csv": table(
        [("text", "sentiment"), *((text, "Positive" if is_positive else "NEGATIVE") for text, is_positive in POLAR)]
    ),
    "binary.jsonl": lines({"text": text, "label": int(is_positive)} for text, is_positive in POLAR),
}


def save(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.fixture(scope="module")
def twin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("twin")
    return digest(bcmr.train(save(folder, "clean.jsonl", CLEAN), folder / "model"))


@pytest.mark.parametrize("name", LAYOUTS)
def test_layout(name, twin, train, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 50_000 if "late" in name else 3000)
    assert digest(train(save(tmp_path, name, LAYOUTS[name]))) == twin


def test_folders_and_globs(twin, train, tmp_path):
    save(tmp_path, "parts/a.jsonl", lines(record for record in RECORDS if record["stars"] < 3))
    save(tmp_path, "parts/deeper/b.csv", table([HEADED[0], *(row for row in ROWS if row[1] >= 3)]))
    for name in ("README.txt", ".hidden.csv", "empty.csv"):
        save(tmp_path, f"parts/{name}", "" if "empty" in name else "About these files")
    for number, (text, is_positive) in enumerate(POLAR):
        save(tmp_path, f"sides/{'pos' if is_positive else 'neg'}/{number}.txt", text)
    for corpus in ("parts", "parts/**/[ab].*", "sides"):
        assert digest(train(tmp_path / corpus)) == twin


def rescaled(rating):
    return table([("text", "rating"), *((text, rating(stars)) for text, stars in ROWS if rating(stars) is not None)])


@pytest.mark.parametrize(
    ("content", "flag", "settled"),
    [
        (
            table([("review", "comment", "stars"), *((text, "Thanks for it", stars) for text, stars in ROWS)]),
            "--text-column",
            {"text_column": "Review"},
        ),
        (
            table([("text", "stars", "rating"), *((text, stars, 5) for text, stars in ROWS)]),
            "--rating-column",
            {"rating_column": 2},
        ),
        (table([("Bericht", "Note"), *ROWS], ";"), "--rating-column", {"rating_column": "note"}),
        (rescaled(lambda stars: 2 * stars), "--positive", {"positive": "7-10", "negative": "1-4"}),
        (rescaled(lambda stars: 10 * stars), "--positive", {"positive": [40, 50], "negative": "10,20"}),
        (rescaled(lambda stars: stars - 1), "--positive", {"positive": "3..4", "negative": "0-1"}),
        (rescaled(lambda stars: None if stars == 3 else 1 + (stars > 3)), "--positive", {"positive": 2}),
        (rescaled([None, "rain", "snow", None, "sun", "sun"].__getitem__), "--positive", {"positive": "Sun"}),
        (
            table([*HEADED, ("Очень хорошо", 3)]).replace("é", "&eacute;").encode("cp1251"),
            "--encoding",
            {"encoding": "cp1251"},
        ),
    ],
    ids=range(9),
)
def test_ambiguity_names_the_flag_that_settles_it(content, flag, settled, twin, train, tmp_path):
    path = save(tmp_path, "rows.csv", content)
    with pytest.raises(BcmrError, match=flag):
        train(path)
    assert digest(train(path, **settled)) == twin


def test_a_title_joins_the_text(twin, train, tmp_path):
    path = save(
        tmp_path,
        "rows.csv",
        table([("title", "text", "stars"), *((*text.split(". ", 1), stars) for text, stars in ROWS)]),
    )
    assert digest(train(path, text_column=["title", "text"])) == twin


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        *(
            (name, LAYOUTS[name][:-30], "cut short or damaged after line")
            for name in LAYOUTS
            if name.endswith(("gz", "zst", "bz2", "xz"))
        ),
        ("cut.parquet", LAYOUTS["table.parquet"][:-30], "cut short"),
        ("cut.xlsx", LAYOUTS["book.xlsx"][:-30], "damaged workbook"),
        ("cut.json", LAYOUTS["array.json"][:-30], "after record 59"),
        ("open.csv", table(HEADED[:4]) + '"Never closed,5\n' + table(ROWS), "row 5: a quote is opened"),
        ("open-at-end.csv", table(HEADED) + '"Never closed,5\nFine,4\n', "row 62: a quote is opened"),
        ("blocks.txt", "product/id: 1\nreview/score: 5.0\nreview/text: Good.\n\n" * 9, "tagged format"),
        ("tags.dat", "<Author>x\n<Content>Good.\n<Overall>5\n\n" * 9, "tagged format"),
        ("picture.png", b"\x89PNG" + bytes(range(256)) * 9, "not a text file"),
        ("half-bad.jsonl", CLEAN + b"{oops\n" * 40, "40 of 100 rows are unusable"),
        ("empty.csv", "", "no reviews"),
        ("header.csv", "text,stars\n", "no reviews"),
        ("empty.json", "[]", "no reviews"),
        ("one-class.csv", "text,stars\nGood,5\nFine,4\n", "both positive and negative"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_broken_files_are_refused_by_name(name, content, message, train, tmp_path):
    with pytest.raises(BcmrError, match=message):
        train(save(tmp_path, name, content))


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("long.jsonl", 17, "row 61: the review is longer"),
        ("long.jsonl", 65, "limit of 64 MB"),
        ("long.jsonl.gz", 65, "limit of 64 MB"),
        ("long.csv", 69, "limit of 64 MB"),
    ],
)
def test_size_limits(name, size, message, train, tmp_path):
    text = "x" * (size << 20)
    content = (
        table(HEADED) + text + ",5\n" if "csv" in name else lines([*RECORDS, {"text": text, "stars": 5}])
    ).encode()
    with pytest.raises(BcmrError, match=message):
        train(save(tmp_path, name, gzip.compress(content, 1) if "gz" in name else content))


def test_every_row_is_accounted_for(train, tmp_path, notes, tiny_buffers):
    extra = '\nnot json\n{"text": "", "stars": 5}\n{"text": "Fine."}\n{"text": "Fine.", "stars": "lots"}\nnull\n'
    info = train(save(tmp_path, "rows.jsonl", CLEAN + extra.encode() + lines(RECORDS[:1]).encode())).info()
    assert sum(info["reviews"].values()) == 66
    assert info["skipped"] == {"not a JSON object": 2, "no text": 1, "no rating": 1, "rating not on the scale": 1}
    assert "rows.jsonl, row 62; " in notes and "rows.jsonl, row 65 ('lots')" in notes
    assert "text from 'text', ratings from 'stars'" in notes and "Scale: stars" in notes


@settings(max_examples=60)
@given(
    st.lists(
        st.one_of(st.text(st.characters(codec="utf-8", exclude_characters="\0")), st.text(',;"\n\r\t\\ a{')),
        min_size=1,
        max_size=8,
    ),
    st.sampled_from([",", ";", "\t", "jsonl", "json"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([16, 1000]),
)
def test_any_text_comes_back_unchanged(tmp_path_factory, texts, form, encoding, block_bytes):
    records = [{"text": text, "stars": 5} for text in texts]
    content = (
        lines(records)
        if form == "jsonl"
        else json.dumps(records)
        if form == "json"
        else table([HEADED[0], *pairs(records)], form, "\r\n")
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "BLOCK_BYTES", block_bytes)
        source = open_source(
            save(tmp_path_factory.getbasetemp(), "any", content.encode(encoding)), ReadOptions(), Progress()
        )
        blocks = sorted(
            (block for stripe in range(3) for block in source.table.blocks(stripe, 3)),
            key=lambda block: block[0],
        )
        batches = [source.read(*block) for block in blocks]
    assert [batch.texts.text(row) for batch in batches for row in range(batch.texts.size)] == texts


@settings(max_examples=300)
@given(
    st.sampled_from([b"", b"text,stars\n", b"5\tfine\n", b'{"text": "a"}\n', b"[{"]),
    st.one_of(st.binary(), st.text(',"\n\r\t\\a5{}[]: ').map(str.encode)),
)
def test_any_bytes_are_read_or_refused_cleanly(tmp_path_factory, start, rest):
    try:
        source = open_source(save(tmp_path_factory.getbasetemp(), "bytes", start + rest), ReadOptions(), Progress())
        batches = [batch for batch, _ in source.map(lambda _: None)]
    except BcmrError as error:
        assert "bytes" in str(error)
    else:
        assert all(batch.texts.size == len(batch.ratings) == len(batch.rows.numbers) for batch in batches)
