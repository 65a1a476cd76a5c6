"""Provokes a message and follows its advice.

An option's value may be a data frame, a CSV file as text with `|` between its lines, or a function
that writes a file into a folder.
"""

import re

import geopandas
import pandas as pd
import pytest
from geodata import ZONE, box, even, layer

from silvasite.core.errors import InputError
from silvasite.core.io.reading import read_table
from silvasite.core.tools import TOOLS


def file(name, write, *arguments, **options):
    def written(folder):
        write(folder / name, *arguments, **options)
        return folder / name

    return written


def tif(name, values, **options):
    return file(f"{name}.tif", even, values, **options)


def text(name, content, encoding="utf-8"):
    return file(name, lambda path: path.write_text(content.replace("|", "\n"), encoding))


def shapes(*found, crs=ZONE, name="s.gpkg", **fields):
    return file(name, layer, found or [box(100, 300)], crs, **fields)


def months(name, values, **options):
    return [tif(f"{name}_{month}", value, **options) for month, value in enumerate(values, 1)]


def saved(tool, option, **options):
    return lambda folder: (
        run(folder / "fit", tool, options | {option: folder / "m.silva"}) and folder / "m.silva"
    )


def run(folder, tool, options):
    """Return the output's first row, or else the summary, and all that the run said."""

    def value(name, given):
        if isinstance(given, list) and callable(given[0]):
            return [write(folder) for write in given]
        if isinstance(given, geopandas.GeoDataFrame):
            given = file(f"{name}.gpkg", given.to_file)
        elif isinstance(given, pd.DataFrame):
            given = file(f"{name}.csv", given.to_csv, index=False)
        elif isinstance(given, str) and "|" in given:
            given = text(f"{name}.csv", given)
        elif name in ("output", "summary", "held_out") and isinstance(given, str):
            return folder / given
        return given(folder) if callable(given) else given

    folder.mkdir()
    usual = {"stands": shapes(), "output": "o.csv"}
    options = {name: usual[name] for name in usual if name in TOOLS[tool].parameters()} | options
    options = {name: value(name, given) for name, given in options.items()}
    summary = TOOLS[tool](**options).run()
    said = " ".join([*summary["warnings"], *summary["notes"]])
    if options["output"].suffix in (".silva", ""):
        return summary, said
    return {
        name: cells[0].as_py() for name, cells in read_table(options["output"]).columns.items()
    }, said


def follow(folder, words, tool, given, advice, wanted):
    """Hear the `words`. With the `advice`, or each in a list, they go and the `wanted` come."""
    try:
        said = run(folder / "before", tool, given)[1]
    except InputError as error:
        said = str(error)
    assert re.search(words, said), said
    for number, way in enumerate(advice if isinstance(advice, list) else [advice]):
        output, said = run(folder / f"after{number}", tool, given | way)
        assert not re.search(words, said), said
        found = {name: output[name] for name in wanted}
        assert found == pytest.approx(wanted, abs=1e-3), found
