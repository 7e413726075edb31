"""Scales, ids and sets of labels."""

import dask.bag
import pandas as pd
import polars as pl
import pytest

from bcmr import BcmrError
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.rated import read_rated
from bcmr.corpus.ratings import labels_in
from bcmr.corpus.source import open_sources
from bcmr.runtime.progress import Progress
from tests.conftest import digest, pairs
from tools.data import write_rows


def tally_of(folder, *files, name="label", classes=2, **flags):
    paths = [
        write_rows(folder / f"{number}.jsonl", ({"text": "Some words.", name: value} for value in values))
        for number, values in enumerate(files)
    ]
    options = ReadOptions.of(rating_column=name, **flags)
    sources = open_sources(paths, options, Progress())
    rated = read_rated(sources, lambda batch: (None, batch.ratings >= 0), options, classes, Progress())
    return rated.ratings.tally


@pytest.mark.parametrize("binary_rows", [1, 300, 50_000])
def test_each_file_keeps_its_own_scale(binary_rows, tmp_path):
    tally = tally_of(tmp_path, [1, 2, 4, 5] * 100, [0, 1, 1] * binary_rows)
    assert tally.classes == {"positive": 200 + 2 * binary_rows, "negative": 200 + binary_rows}


def test_a_file_of_one_class_shares_the_scale_and_a_file_out_of_ten_stops(tmp_path):
    assert tally_of(tmp_path, [1] * 9, [5] * 7).classes == {"negative": 9, "positive": 7}
    with pytest.raises(BcmrError, match=r"1\.jsonl is not clear.*--positive 7-10 --negative 1-4"):
        tally_of(tmp_path, [1, 5] * 1000, range(1, 11))


def test_advice_uses_the_columns_own_values(tmp_path):
    with pytest.raises(BcmrError, match="--positive 3-4 --negative 0-1"):
        tally_of(tmp_path, range(5))


def test_topic_ids_are_classes_and_stars_are_not(tmp_path):
    assert sorted(tally_of(tmp_path, range(1, 6), name="topic", classes=None).classes) == list("12345")
    assert "positive" in tally_of(tmp_path, range(1, 6), name="stars", classes=None).classes


def test_several_labels(tmp_path):
    listed = tally_of(tmp_path, [["post", "bill"], ["bill", "post"], "bill", []], classes=None)
    separated = tally_of(tmp_path, ["post; bill", "bill;post", "bill", ";"], classes=None, label_separator=";")
    assert listed.classes == separated.classes
    assert [(labels_in(name), rows) for name, rows in listed.classes.most_common(1)] == [(["bill", "post"], 2)]
    with pytest.raises(BcmrError, match="--method sse-w"):
        tally_of(tmp_path, [["post", "bill"]])


def test_flags_that_restate_the_stars_change_nothing(cli, model_path, corpus):
    flagged = cli("evaluate", "-m", model_path, corpus, "--positive", "4-5", "--negative", "1-2")
    assert flagged.out == cli("evaluate", "-m", model_path, corpus).out


def test_frames_of_any_kind(train, rows):
    class Subclass(pd.DataFrame):
        pass

    few = rows[:60]
    stars = pl.DataFrame(few).with_columns(pl.col("stars").cast(pl.String))
    frames = [
        Subclass(few),
        stars.cast({"stars": pl.Categorical}),
        stars.cast({"stars": pl.Enum(list("12345"))}),
        dask.bag.from_sequence(few, npartitions=2),
        dask.bag.from_sequence(pairs(few), npartitions=2),
    ]
    assert {digest(train(frame)) for frame in frames} == {digest(train(pairs(few)))}
