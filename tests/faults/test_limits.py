"""The limits of docs/limits.md, each tried from both sides under a cap on memory and time."""

import gzip
import json
import os
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import rasterio
from mishaps import CAP, FIRST, run

from silvasite.core.errors import InputError
from silvasite.core.tools import TOOLS

CALLS = f"""
{CAP}
import json, signal, sys
from silvasite.core.errors import InputError
from silvasite.core.tools import TOOLS
for tool, options in json.load(sys.stdin):
    signal.setitimer(signal.ITIMER_PROF, 60)  # ends the process after so much processor time
    try:
        TOOLS[tool](**options).run()
        print("done", flush=True)
    except InputError as error:
        print(error, flush=True)
"""
HARD_FORMULAS = [
    "1" * 500,
    "a " * 249 + "1",
    "1a" * 250,
    "-" * 499 + "1",
    "1a" + "+" * 497 + "1",
    "1a" + "(1" * 249,
    "ﷺ" * 499 + "1",  # each of these grows to 18 characters when it is normalised
    "6杉4马" * 10_000,
]


def write_inputs(folder):
    dice = np.random.default_rng(1)
    dbh = dice.uniform(8, 30, 4002)
    stands = pd.DataFrame({"dbh": dbh, "height": 3 * dbh**0.5 * dice.lognormal(0, 0.1, len(dbh))})
    for count in (100, 101, 2000, 2001):
        stands[f"n{count}"] = [f"k{row % count}" for row in range(len(dbh))]
    stands[list("abcdefgh")] = dice.multinomial(10, [1 / 8] * 8, len(dbh))
    stands.to_csv(folder / "many.csv", index=False)
    formulas = pd.DataFrame({"composition": ["6杉4马", "7马3杉", "10杉"] * 40 + HARD_FORMULAS})
    formulas.to_csv(folder / "formulas.csv", index=False)
    for count in (1994, 1995, 5000, 5001):  # check-stands adds four fields
        pd.DataFrame(np.ones((2, count))).add_prefix("f").to_csv(
            folder / f"{count}.csv", index=False
        )
    with (folder / "huge.csv").open("wb") as file:
        file.truncate(2_000_000_001)  # sparse: it takes no room
    (folder / "huge.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 2_500_000) * 201)
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(folder / "far.xlsx")
    place = {"crs": "EPSG:32650", "transform": rasterio.Affine(10, 0, 3e5, 0, -10, 3.4e6)}
    sparse = {"tiled": True, "sparse_ok": True, "dtype": "int16", "nodata": 0}
    rasterio.open(folder / "vast.tif", "w", "GTiff", 45_000, 45_000, 1, **place, **sparse).close()


TYPES = {"stands": "many.csv", "species_columns": "a,b,c,d,e,f,g,h"}
DEEPEST = {"levels": 15, "max_indicators": 15, "cut_levels": "0,1,2,3,4,5,6,7,8"}
MORTALITY = {"model": FIRST / "mortality_stack.silva"}
VAST = {"model": FIRST / "site_svm.silva", "dem": "vast.tif", "raster": "map.tif", "output": None}
CASES = {
    "100 categories": ("forest-types", TYPES | {"category": "n100"}, "done"),
    "101 categories": ("forest-types", TYPES | {"category": "n101"}, "1 to 100"),
    "deepest typing": ("forest-types", TYPES | DEEPEST, "done"),
    "most types": ("forest-types", TYPES | {"types": 500}, "done"),
    "10 cut levels": ("forest-types", TYPES | {"cut_levels": "0,1,2,3,4,5,6,7,8,9"}, "at most 9"),
    "hard formulas": ("forest-types", {"stands": "formulas.csv"}, "done"),
    "2000 types": ("site-form", {"stands": "many.csv", "forest_type": "n2000"}, "done"),
    "2001 types": ("site-form", {"stands": "many.csv", "forest_type": "n2001"}, "at most 2,000"),
    "1998 fields": ("check-stands", {"stands": "1994.csv", "output": "a.gpkg"}, "done"),
    "1999 fields": ("check-stands", {"stands": "1995.csv", "output": "a.gpkg"}, "holds 1,998"),
    "5000 columns": ("check-stands", {"stands": "5000.csv"}, "done"),
    "5001 columns": ("check-stands", {"stands": "5001.csv"}, "limit is 5,000"),
    "huge text": ("check-stands", {"stands": "huge.csv"}, "more than 2 GB"),
    "huge packed text": ("check-stands", {"stands": "huge.csv.gz"}, "more than 2 GB"),
    "far cell": ("check-stands", {"stands": "far.xlsx"}, "far.xlsx cannot be read"),
    "vast map": ("predict-site-quality", VAST, "limit is 2,000,000,000"),
    "200 years": (
        "predict-mortality",
        MORTALITY | {"trees": FIRST / "trees.csv", "years": 200},
        "done",
    ),
    "far horizon": (
        "stand-risk",
        MORTALITY | {"stands": FIRST / "stands.csv", "horizon": 100},
        "done",
    ),
    "widest Hegyi": ("prepare-trees", {"trees": FIRST / "trees.csv", "hegyi_radius": 20}, "done"),
}


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    if sys.platform == "win32":
        pytest.skip("needs a cap on memory")
    write_inputs(folder := tmp_path_factory.mktemp("limits"))
    calls = [(tool, {"output": "out.csv"} | options) for tool, options, _ in CASES.values()]
    child = subprocess.run(
        [sys.executable, "-c", CALLS],
        input=json.dumps(calls, default=str),
        cwd=folder,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    lines = child.stdout.splitlines() + [f"died: {child.stderr[-500:]}"] * len(CASES)
    return dict(zip(CASES, lines, strict=False))


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_input_at_a_limit_is_done_and_input_past_it_is_refused(answers, name):
    assert CASES[name][2] in answers[name]


def test_every_option_with_a_maximum_refuses_more():
    bounded = [p for t in TOOLS.values() for p in t.parameters().values() if p.maximum is not None]
    assert len(bounded) > 20
    for parameter in bounded:
        parameter.clean(str(parameter.maximum))
        with pytest.raises(InputError, match=parameter.flag):
            parameter.clean(str(parameter.maximum + 1))


def test_every_choice_is_offered_and_taken():
    for parameter in (p for t in TOOLS.values() for p in t.parameters().values() if p.choices):
        with pytest.raises(InputError, match="Choose from") as caught:
            parameter.clean("?")
        offered = str(caught.value).split("Choose from: ")[1].removesuffix(".").split(", ")
        assert [parameter.clean(choice) for choice in offered] == list(parameter.choices)


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.97])
@pytest.mark.parametrize("suffix", ["tif", "bil", "asc", "img", "zip"])
def test_a_truncated_raster_is_refused_by_name(county, tmp_path, suffix, kept):
    file = tmp_path / f"heights.{suffix}"
    with rasterio.open(county / "dem.tif") as dem:
        cells = dem.read(1)[::4, ::4]
        place = {"crs": dem.crs, "transform": dem.transform * rasterio.Affine.scale(4)}
    raster = file.with_suffix(".tif") if suffix == "zip" else file
    with rasterio.open(raster, "w", None, *cells.shape[::-1], 1, dtype="int16", **place) as copy:
        copy.write(cells, 1)
    if suffix == "zip":
        with zipfile.ZipFile(file, "w") as archive:
            archive.write(raster, raster.name)
    os.truncate(file, int(file.stat().st_size * kept))
    with pytest.raises(InputError, match=rf"heights\.{suffix}.* cut short"):
        run("join-environment", stands=county / "stands.gpkg", dem=file, output=tmp_path / "a.csv")
    assert not (tmp_path / "a.csv").exists()


def test_padding_does_not_make_a_species_and_an_empty_predictor_is_named(county, tmp_path):
    trees = pd.read_csv(county / "trees.csv", nrows=900).assign(vigour=None)
    text = trees.to_csv(index=False).replace(trees.species[0], trees.species[0] + "\0\0", 99)
    (tmp_path / "trees.csv").write_text(text)
    fit = {"trees": tmp_path / "trees.csv", "model": "glm", "output": tmp_path / "m.silva"}
    assert "\0" not in "".join(run("fit-mortality", **fit, predictors="species")["coefficients"])
    with pytest.raises(InputError, match="'vigour' is empty"):
        run("fit-mortality", **fit, predictors="dbh_cm,vigour")
