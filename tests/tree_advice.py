"""Synthetic trees and stands, and following a message's advice on them.

A case spoils the options of a sound run, and then changes them as the message says. The result must
be that of the sound run, unless the case has a check of its own.
"""

import re
from functools import cache
from itertools import count

import numpy as np
import pandas as pd
import pytest

import silvasite
from silvasite.core.errors import InputError
from silvasite.core.tools import TOOLS

ROW, RANDOM = np.arange(300), np.random.default_rng(0)
PLOT, DBH = ROW // 25 + 1, (RANDOM.uniform(8, 28, 300) * (0.8 + ROW // 25 / 24)).round(1)
DIED = RANDOM.random(300) < 0.25 - DBH / 200
FIRST = pd.DataFrame({"plot": PLOT, "tree": ROW % 25 + 1, "dbh": DBH, "tph": 25.0, "status": "a"})
SECOND = FIRST.assign(dbh=np.where(DIED, np.nan, DBH + 1), status=np.where(DIED, "dead", "alive"))
WIDE = FIRST.assign(status=SECOND.status, year1=2010, year2=2015)
BARE, TIMELESS = WIDE.drop(columns="tph"), WIDE.drop(columns=["year1", "year2"])
LIVE = FIRST.drop(columns="status")
AREA = (25 * np.pi * (FIRST.dbh / 200) ** 2).groupby(PLOT).transform("sum")
READY = LIVE.assign(dead=DIED.astype(int), interval=5, plot_ba_m2ha=AREA)
PLOTS = pd.DataFrame({"plot": range(1, 13), "elevation": 500})
EASTINGS = PLOTS.assign(easting=500_000, northing=3_000_000)
MU = np.where(PLOT > 9, 25 / 15, 25)
BURNT = WIDE.assign(status=WIDE.status.mask(PLOT == 1, "dead"))
SHARE = RANDOM.integers(3, 8, 300) * 10
STANDS = pd.DataFrame(
    {
        "stand_id": ROW + 1,
        "dbh": DBH,
        "height": (1.3 + DBH**0.8 * RANDOM.uniform(0.8, 1.2, 300)).round(1),
        "stems_ha": (14_000 / DBH * RANDOM.uniform(0.6, 1.4, 300)).round(),
        "sp1": np.array(["Pinus nigra", "Abies alba", "Pinus pinea"])[ROW % 3],
        "pct1": SHARE,
        "sp2": np.array(["Quercus ilex", "Fagus sylvatica"])[ROW % 2],
        "pct2": 100 - SHARE,
    }
)
LISTS = LIVE.rename(columns={"plot": "stand_id"})
GRADED = STANDS.assign(site_grade=ROW % 3 + 1, bio1=ROW % 3 + DBH / 9, block=ROW // 200, sheet=PLOT)
MODEL = {"model": "glm", "predictors": "dbh_cm"}

# Each tool's sound options, and what must come out the same. Names in capitals are saved models.
SOUND = {
    "prepare-trees": ({"trees": WIDE}, ["dbh_cm", "dead", "interval_years", "plot_ba_m2ha"]),
    "fit-mortality": ({"trees": READY, **MODEL}, ["trees", "deaths"]),
    "predict-mortality": ({"trees": LIVE, "model": "MORTALITY"}, ["p_dead"]),
    "stand-risk": ({"stands": STANDS[:12], "trees": LISTS, "model": "MORTALITY"}, ["stems_lost"]),
    "site-form": ({"stands": STANDS, "curve": "richards"}, ["site_form"]),
    "forest-types": ({"stands": STANDS}, ["twin_group"]),
    "fit-site-quality": ({"stands": GRADED, "model": "knn", "stand_block": "sheet"}, ["stands"]),
    "summarise-plots": ({"trees": FIRST.assign(height=DBH * 0.8)}, ["ba_m2ha", "mean_h_m"]),
    "check-stands": ({"stands": STANDS}, ["problem_level"]),
}


def stacked(field="year", values=(2010, 2015), first=FIRST, second=SECOND):
    parts = (table.assign(**{field: v}) for table, v in zip((first, second), values, strict=True))
    return pd.concat(parts, ignore_index=True)


def renamed(table, **names):
    return table.rename(columns=names)


def everywhere(field, value):
    return lambda out: np.allclose(out[field], value, rtol=1e-3)


def has_rows(rows):
    return lambda out: len(out) == rows


def is_predicted(out):
    return out.p_dead.between(0, 0.2).all()


def cases(tool, *rows):
    """A row is the message, the fault, and one or more ways to mend it, each maybe with a check."""
    for message, fault, *ways in rows:
        ways = [way if isinstance(way, tuple) else (way, None) for way in ways]
        yield pytest.param(tool, message, fault, ways, id=f"{tool}: {message}")


def trees(table, **options):
    return {"trees": table, **options}


TWO_DATES = stacked("date", ("spring", "autumn"), LISTS, LISTS)
RESTART = WIDE.assign(block=PLOT // 7, plot=PLOT % 7)
REVERSED = WIDE.assign(year1=2015, year2=2010, status1=WIDE.status, status2="alive")
NUMBERED = stacked("survey", (1, 2))
ABSENT = stacked(second=SECOND[~DIED])
THICK = LIVE.drop(columns="tph").assign(dbh=np.where(PLOT > 10, 110 + DBH, DBH * 0.9))
THICK = THICK.assign(dead=READY.dead, interval=5)
FOREIGN = STANDS.replace({name: name[::-1] for name in (*STANDS.sp1[:3], *STANDS.sp2[:2])})
SYNONYMS = pd.DataFrame({"species": [*STANDS.sp1[:3], *STANDS.sp2[:2]]})
SYNONYMS["synonyms"] = SYNONYMS.species.str[::-1]
SHUFFLED = SECOND.assign(label=SECOND.tree, tree=SECOND.dbh.fillna(0).groupby(PLOT).rank("first"))
SHUFFLED = SHUFFLED.astype({"tree": int})
CHINESE = renamed(TIMELESS, dbh="前期胸径").assign(status=DIED * 2 + 11)
CHINESE = renamed(CHINESE, status="检尺类型")
TALL = SOUND["summarise-plots"][0]["trees"]
ONE_BLOCK = READY.assign(block=1)


def runner(folder):
    """Return what runs a tool on data frames, and gives its table or summary and its messages."""
    turns = count()
    fits = {
        "MORTALITY": lambda: mortality(
            "glm", ["dbh_cm", "bal_m2ha"], silvasite.prepare_trees(WIDE)
        ),
        "GLMM": lambda: mortality("glmm", ["dbh_cm"], READY.assign(dead=DIED | (ROW < 18))),
        "RATIOS": lambda: mortality("glm", ["plot_qmd_cm"], READY),
        "WARM": lambda: mortality("glm", ["dbh_cm", "bio1"], READY.assign(bio1=PLOT)),
        "CROWNS": lambda: mortality("glm", ["crown_width_m"], READY.assign(crown_width_m=DBH / 5)),
        "HEIGHTS": lambda: mortality("glm", ["height_m"], READY.assign(height_m=DBH * 0.8)),
        "TIMELESS": lambda: mortality("glm", ["dbh_cm"], READY.drop(columns="interval")),
        "CURVES": lambda: silvasite.SiteFormModel(curve="richards").fit(STANDS),
        "TYPING": lambda: silvasite.ForestTypeModel().fit(STANDS),
    }

    @cache
    def saved(name):
        fits[name]().save(path := folder / f"{name}.silva")
        return path

    def as_file(name, value):
        if isinstance(value, pd.DataFrame):
            value.to_csv(path := folder / f"{name}.csv", index=False)
            return path
        return saved(value) if value in fits else folder / value if value == "t.txt" else value

    def run(tool, options):
        output = folder / f"{next(turns)}.{'silva' if tool.startswith('fit') else 'csv'}"
        given = {name: as_file(name, value) for name, value in options.items() if value is not None}
        summary = TOOLS[tool](**given, output=output).run()
        found = pd.read_csv(output) if output.suffix == ".csv" else summary
        return found, " ".join([*summary["warnings"], *summary["notes"]])

    run.sound = cache(lambda tool: run(tool, SOUND[tool][0])[0])
    return run


def mortality(model, predictors, table):
    return silvasite.MortalityModel(model=model, predictors=predictors).fit(table)


def follow(run, tool, message, fault, ways):
    sound, results = SOUND[tool]
    try:
        said = run(tool, sound | fault)[1]
    except InputError as error:
        said = str(error)
    assert re.search(message, said)
    for advice, check in ways:
        for option in advice.keys() - (sound | fault).keys() - {"curves", "model"}:
            assert "--" + option.replace("_", "-") in said
        found, warnings = run(tool, sound | fault | advice)
        assert not re.search(message, warnings)
        if check:
            assert check(found)
        for name in () if check else results:
            assert np.array(found[name]).tolist() == pytest.approx(
                np.array(run.sound(tool)[name]).tolist(), rel=1e-4, nan_ok=True
            )
