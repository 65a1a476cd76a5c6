"""The advice on site fields, species, land and units works when it is followed.

A case is as in `test_advice_stands.py`, but may list several ways to follow the advice, and gives
the values that `read_stands` then finds. All inputs are synthetic.
"""

import re

import numpy as np
import pandas as pd
import pytest
from advice import follow
from forests import forest

import silvasite
from silvasite.core.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::silvasite.SilvasiteWarning")

FOREST = forest(count=40).drop(columns=["township", "ba"])
FLAT = {"坡度": [3, 0, 0, 0, 4, 5], "坡向": 9}
STEEP = np.arange(17.0, 97, 2)
LAKE, TOTALS = FOREST.assign(land_use="lake"), FOREST.assign(volume=FOREST.volume * 4)


def codes(fact, name, written):
    return {"site_codes": pd.DataFrame({"fact": [fact], "class": name, "codes": written})}


def species(name, **columns):
    return {"species_table": pd.DataFrame({"name": [name], **columns})}


def table(columns, **more):
    return {"stands": pd.DataFrame(columns).assign(**more)}


# One case a line.
# ruff: noqa: E501
# fmt: off
CASES = [
    ("holds aspect codes", table({"aspect": [1]}), [codes("aspect", "S", "1"), table({"aspect": ["S"]})], {"stand_aspect_class": "S"}),
    ("read as slope classes", table({"坡度": [3, 1, 2]}), [{"slope_unit": "degrees"}, table({"slope_deg": [3, 1, 2]})], {"stand_slope_deg": 3}),
    ("too steep for degrees", table({"slope": STEEP}), [{"slope_unit": "degrees"}, table({"slope_deg": STEEP})], {"stand_slope_deg": 17}),
    ("are no slope classes", table(FLAT), [{"slope_unit": "classes"}, table({"slope_class": FLAT["坡度"]})], {"stand_slope_deg": 20}),
    ("codes are read by the list", table({"优势树种": ["310"]}), [species("杨树", synonyms="310")], {"share_broadleaf_杨树": 10}),
    ("codes are read by the list", table({"优势树种": ["310"]}), [{"species_list": "none"}], {"share_unknown_310": 10}),
    ("short names are read as", table({"composition": ["6樟4落叶松"]}), [species("樟木", synonyms="樟")], {"share_broadleaf_樟木": 6}),
    ("names a field twice", table({"a": [60], "b": 40}) | {"species_columns": ["a", "A"]}, [{"species_columns": ["a", "b"]}], {"share_unknown_a": 60}),
    ("If the trees are there", table(LAKE), [table(LAKE, land_use="forest")], {"status": "ok"}),
    ("To take all for forest", table({"land_use": ["lake", "forest"]}), [{"land_class": "none"}], {"status": "ok"}),
    ("classes are not known", table({"land_use": ["tarn", "forest"]}), [codes("land_class", "not_forest", "tarn")], {"status": "not_forest"}),
    ("must be forest, open", table({"land_use": ["tarn"]}) | codes("land_class", "wet", "tarn"), [codes("land_class", "not_forest", "tarn")], {"status": "not_forest"}),
    ("more volume than a hectare", table(TOTALS), [table(TOTALS, area_ha=4) | {"volume_unit": "stand"}], {"stand_volume_m3ha": FOREST.volume[0]}),
    ("in the unit that was given", table({"dbh_cm": [2000] * 9, "d": 200}), [{"dbh_unit": "mm"}, {"dbh": "d", "dbh_unit": "cm"}], {"stand_dbh_cm": 200}),
]
TYPING_CASES = [
    ("Too few species are known", {"stands": "sp1,pct1,sp2,pct2,x|Xylo,50,Ylex,50,conifer-mixed"}, [{"species_table": "name,group|Xylo,conifer|Ylex,conifer"}, {"category": "x"}], {"forest_category": "conifer-mixed"}),
    ("not known as conifer", {"stands": "sp1,pct1,sp2,pct2|Xylo,50,Pinus,50"}, {"species_table": "name,group|Xylo,broadleaf"}, {"forest_category": "conifer-broadleaf"}),
]
# fmt: on


@pytest.mark.parametrize(("words", "given", "ways", "wanted"), CASES, ids=[c[0] for c in CASES])
def test_the_advice_works(caplog, recwarn, words, given, ways, wanted):
    def read(options):
        caplog.clear()
        recwarn.clear()
        with caplog.at_level("INFO", "silvasite"):
            first = silvasite.read_stands(options.pop("stands"), **options).iloc[0]
        return first, " ".join([caplog.text, *(str(warning.message) for warning in recwarn)])

    try:
        said = read(dict(given))[1]
    except InputError as error:
        said = str(error)
    assert re.search(words, said)
    for way in ways:
        first, said = read(given | way)
        assert not re.search(words, said)
        assert first[list(wanted)].to_dict() == pytest.approx(wanted)


@pytest.mark.parametrize(("words", "given", "advice", "wanted"), TYPING_CASES)
def test_the_advice_of_a_typing_works(tmp_path, words, given, advice, wanted):
    follow(tmp_path, words, "forest-types", given, advice, wanted)


def test_a_schema_asks_for_its_table_of_composition():
    stands = pd.DataFrame({"id": [1]})
    rows = stands.assign(species="Pinus", share=100)
    schema = silvasite.infer_stand_schema(stands, composition_table=rows)
    with pytest.raises(InputError, match="Give composition_table"):
        silvasite.read_stands(stands, schema=schema)
    assert (
        silvasite.read_stands(stands, schema=schema, composition_table=rows).share_conifer_Pinus[0]
        == 100
    )


def test_stands_without_heights_get_them_or_are_typed(tmp_path):
    stands = FOREST.assign(id=FOREST.index, species="Pinus")
    given = {"stands": stands.drop(columns="height"), "grade_limits": [2, 4]}
    ways = [
        {"stands": stands.rename(columns={"height": "x"}), "height": "x"},
        {"attributes": stands[["id", "height"]]},
    ]
    follow(tmp_path, "the height is lacking", "site-form", given, ways, {"site_grade": 1})
    typed = silvasite.ForestTypeModel().fit(given["stands"]).predict(given["stands"])
    assert set(typed.forest_type) == {"Pinus"}
