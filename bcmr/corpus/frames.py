"""Data frames and iterables join the file path: their two columns are written out as Parquet."""

import itertools
import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa

from bcmr.corpus import columns
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.table import SAMPLE_ROWS, as_text, sample_of, string_column, to_json
from bcmr.runtime import storage
from bcmr.runtime.errors import BcmrError
from bcmr.text.texts import from_strings, to_arrow

_GROUP_ROWS = 10_000


def as_files(corpus: Any, options: ReadOptions, folder: str, client: Any) -> tuple[list[storage.Location], ReadOptions]:
    """The files that hold the corpus, written into `folder` if need be, and how to read them.

    A Dask frame is written by the workers of `client`, if there is one.
    """
    if isinstance(corpus, str | os.PathLike):
        return [corpus], options
    if isinstance(corpus, list | tuple) and corpus and all(isinstance(item, str | os.PathLike) for item in corpus):
        return list(corpus), options
    libraries = {kind.__module__.partition(".")[0] for kind in type(corpus).__mro__}
    storage.make_folder(folder)
    if "dask" in libraries:
        corpus = corpus if hasattr(corpus, "columns") else _bag_frame(corpus)
        with warnings.catch_warnings(action="ignore"):  # that the first partition has fewer rows
            chosen = _choose(_pandas_table(corpus.head(SAMPLE_ROWS)), options)
        corpus.iloc[:, list(chosen)].astype("string").to_parquet(
            folder, write_index=False, compute_kwargs={"scheduler": client}
        )
        return [folder], _reading(list(chosen.values()), options)
    if "pandas" in libraries and hasattr(corpus, "columns"):
        chosen = _choose(_pandas_table(corpus.head(SAMPLE_ROWS)), options)
        tables: Iterable[Any] = [_pandas_table(corpus.iloc[:, list(chosen)])]
    elif libraries & {"polars", "pyarrow"} and hasattr(corpus, "select"):
        table = pa.table(corpus.collect() if hasattr(corpus, "collect") else corpus)
        chosen = _choose(table, options)
        tables = [table.select(list(chosen))]
    elif isinstance(corpus, Iterable):
        chosen, tables = {0: "text", 1: "rating"}, _pair_tables(iter(corpus))
    else:
        raise BcmrError(f"Cannot train on {type(corpus).__name__}. Pass paths, a data frame or (text, rating) pairs.")
    names = list(chosen.values())
    _write(f"{folder}/rows.parquet", names, tables)
    return [f"{folder}/rows.parquet"], _reading(names, options)


def _bag_frame(bag: Any) -> Any:
    """A Dask bag of records, or of (text, rating) pairs."""
    first = bag.take(1, npartitions=-1)
    names = list(first[0]) if first and isinstance(first[0], dict) else ["text", "rating"]
    return bag.to_dataframe(meta=dict.fromkeys(names, object))


def _cell_text(cell: Any) -> str:
    """Several labels become a JSON list."""
    if isinstance(cell, str):
        return cell
    is_several = isinstance(cell, Iterable) and not isinstance(cell, bytes)
    return to_json(list(map(str, cell))) if is_several else "" if cell is None else str(cell)


def _reading(names: list[str], options: ReadOptions) -> ReadOptions:
    return replace(options, text_columns=tuple(names[:-1]), rating_column=names[-1])


def _pandas_table(frame: Any) -> Any:
    """Through strings, since a column of objects may mix numbers and words."""
    series = (frame.iloc[:, position] for position in range(frame.shape[1]))
    cells = (column.map(_cell_text, na_action="ignore") if column.dtype == object else column for column in series)
    strings = [pa.array(column.astype("string")) for column in cells]
    return pa.table(strings, list(map(str, frame.columns)))


def _choose(table: Any, options: ReadOptions) -> dict[int, str]:
    names, sample = table.column_names, list(map(sample_of, table.columns))
    texts = columns.text_columns("The data frame", names, sample, options)
    rating = columns.rating_column(
        "The data frame", names, columns.rating_candidates(names, sample, texts, True), options
    )
    return {position: names[position] for position in (*texts, rating)}


def _pair_tables(pairs: Iterator[Any]) -> Iterator[Any]:
    while group := list(itertools.islice(pairs, _GROUP_ROWS)):
        for pair in group:
            if isinstance(pair, str | dict) or not hasattr(pair, "__len__") or len(pair) != 2:
                raise BcmrError(f"Expected (text, rating) pairs but got {pair!r:.60}.")
        texts, ratings = zip(*group, strict=True)
        yield pa.table(
            [to_arrow(from_strings(texts)), string_column(list(map(_cell_text, ratings)))], ["text", "rating"]
        )


def _write(path: str, names: list[str], tables: Iterable[Any]) -> None:
    import pyarrow.parquet

    schema = pa.schema(dict.fromkeys(names, pa.large_string()))
    settings = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    with storage.write_atomically(path) as file, pyarrow.parquet.ParquetWriter(file, schema, **settings) as writer:
        for table in tables:
            writer.write_table(pa.table(list(map(as_text, table.columns)), schema=schema), _GROUP_ROWS)
