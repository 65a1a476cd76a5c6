"""The advice in each message about stands, rasters and files works when it is followed.

A case is words of the message, a tool, its options, the changes that the advice asks for, and a
value that the output then starts with. Text with a `|` is a CSV file.
All inputs are synthetic.
"""

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from advice import file, follow, months, saved, shapes, text, tif
from affine import Affine
from forests import forest
from geodata import BIO, NORTH, RAIN, TMAX, TMIN, WEST, ZONE, box, raster

CHECK, TYPES, FORM, JOIN = "check-stands", "forest-types", "site-form", "join-environment"
REQUEST, FIT, PREDICT = "climateap-request", "fit-site-quality", "predict-site-quality"
FOREST = forest(count=60).drop(columns=["township", "volume"])
FIRST = {"checked_dbh": FOREST.qmd[0]}
NUMBERED = FOREST.assign(id=FOREST.index, species="Pinus", forest_type="pine")
MIXED = "composition|7杉3马"
PAIRS = "id,a,b,x,y,composition|1,Pinus,Quercus,9,1,10杉"
PINE, FIR = {"forest_type": "Pinus"}, {"forest_type": "杉木"}
BIO1, RAINY = {"bio1": 16}, {"bio12": 1630}
CLIMATE = "ID1,ID2,Latitude,Longitude,MAT|1,x,28.0138,119.4935,"
MAT = {"MAT": 15}
GRADED = FOREST.assign(site_grade=1 + FOREST.index % 3, sheet=FOREST.index % 6, empty=np.nan)
GRADED = GRADED.assign(soil_depth=90 - 25 * GRADED.site_grade + FOREST.index % 5)
LEARN = {"stands": GRADED, "model": "knn", "predictors": ["soil_depth"], "output": "m.silva"}
LEARNT = {"stands": 60}
ON_HILL = [box(60 * n + 30, 60 * n + 60, 90, 120) for n in range(60)]
SLOPES = GRADED[["site_grade", "sheet"]].assign(slope=(2 * GRADED.index + 1) / 2.25)
TREES = "plot,e,n,y1,y2|a,119.5,28.01,2001,2002"
PLOTS = {"stands": None, "trees": TREES, "longitude": "e", "latitude": "n"}
LISTED = {"stands": None, "trees": "code|a", "plots": "nr,lon,lat,plot|a,119.5,28.01,z"}
PLACED = {"lat": 28.01}
LOCAL = "+proj=tmerc +lon_0=119.9 +x_0=500000 +ellps=GRS80"


def parquet(**options):
    frame = geopandas.GeoDataFrame({"dbh": [20]}, geometry=[box(1, 9)], crs=ZONE)
    return file("s.parquet", frame.to_parquet, **options)


def geojson(encoding):
    shape = shapely.to_geojson(NEAR[0])
    feature = f'{{"type": "Feature", "geometry": {shape}, "properties": {{"szzc": "7杉3马"}}}}'
    return text("s.geojson", f'{{"type": "FeatureCollection", "features": [{feature}]}}', encoding)


def stands(before, after):
    """Return the options of a case in which the advice is to change the table."""
    return {"stands": before}, {"stands": after}


def climate(before, after):
    return {"climate": before}, {"climate": after}


HILL = file(
    "dem.tif", raster, np.tile(np.arange(130) ** 2 / 15, (9, 1)), Affine(30, 0, WEST, 0, -30, NORTH)
)
TEXT_ORDER = np.argsort([str(month) for month in range(1, 13)])
WARMTH = [*months("tmin", TMIN), *months("tmax", TMAX)]
COARSE = {"transform": Affine(1, 0, 119, 0, -1, 29)}
DEM, HEIGHT = tif("dem", 300), {"dem_elev": 300}
FEET = file("dem.tif", raster, np.full((2, 2), 1000), Affine(900, 0, 6e6, 0, -900, 2e6), 2227)
NEAR = [shapely.Point(119.4 + n / 100, 28) for n in range(8)]
SWAPPED = shapely.transform(box(100, 300), lambda xy: xy[:, ::-1])
PREFIXED = shapely.transform(box(100, 300), lambda xy: xy + np.array([4e7, 0]))
IN_FEET = FOREST.assign(height=FOREST.height.mask(FOREST.index % 3 == 1, FOREST.height / 0.3048))
TALL = pd.concat([FOREST, FOREST[:9].assign(qmd=16, height=27, stems=np.nan, block="B")])
WIDE = pd.DataFrame(np.ones((1, 50))).add_prefix("f").assign(dbh=20)
DBH = {"checked_dbh": 20}
BY_SOIL = {"model": saved(FIT, "output", **LEARN), "stands": GRADED}
HILLSIDE = shapes(*ON_HILL, site_grade=1 + GRADED.index // 20, sheet=GRADED.sheet)
BY_SLOPE = LEARN | {
    "stands": HILLSIDE,
    "dem": HILL,
    "predictors": "dem_slope",
    "stand_block": "sheet",
}
BEST = {"pred_grade": 1}
POINT = "lon,lat|119.5,28.01"
TOWNS = forest(count=100).assign(area=1 + np.arange(100) % 7, 坡度=10 + np.arange(100) % 23)
IN_A, SIZED = TOWNS.township == "A", {"checked_dbh": TOWNS.qmd[0]}
TOTALS = TOWNS[["qmd", "height", "area"]].assign(stems=TOWNS.stems * TOWNS.area * 3)
FLAT_A = TOWNS.assign(坡度=TOWNS.坡度.mask(IN_A, 1 + TOWNS.index % 4))
SOIL = TOWNS.assign(soil_depth=30 + TOWNS.index % 50)
LAND = "dbh,DLBM|20,0301|20,7|20,8|20,1104"

# One case a line.
# ruff: noqa: E501
# fmt: off
CASES = [
    # Files
    ("Rename one", CHECK, *stands("dbh,DBH|20,1", "dbh,other|20,1"), DBH),
    ("Mend or remove", CHECK, *stands("dbh,h|20,15|21,15|1,2,3", "dbh,h|20,15"), DBH),
    ("Remove some", CHECK, *stands(",".join(["dbh"] * 5001) + "|", "dbh|20"), DBH),
    ("GB of text", CHECK, *stands("dbh" + "|20" * 20_000, parquet()), DBH),
    ("Check the file", TYPES, {"stands": text("s.csv", MIXED, "gbk"), "encoding": "ascii"}, {"encoding": "gbk"}, FIR),
    ("Give the right one", TYPES, {"stands": geojson("gbk")}, {"encoding": "gbk"}, FIR),
    ("Open the original", CHECK, {"stands": text("s.csv", "dbh,a|20,6杉3马1阔", "gbk"), "encoding": "latin-1"}, {"encoding": "gbk"}, DBH),
    ("GeoArrow", CHECK, *stands(parquet(geometry_encoding="geoarrow"), parquet()), DBH),
    ("Write a GeoPackage", CHECK, {"stands": shapes(crs=LOCAL, dbh=[20]), "output": "o.geojson"}, {"output": "o.gpkg"}, DBH),
    ("Write a CSV", CHECK, {"stands": WIDE, "output": "o.gpkg"}, {"output": "o.csv"}, DBH),
    ("use a GeoPackage", CHECK, {"stands": "dbh|20", "output": "o.shp"}, {"output": "o.gpkg"}, DBH),
    ("never changed", CHECK, {"stands": "dbh|20", "output": "stands.csv"}, {"output": "o.csv"}, DBH),
    ("Give each its own", CHECK, {"stands": "dbh|20", "summary": "o.csv"}, {"summary": "o.json"}, DBH),
    ("only tables and layers", CHECK, {"stands": "dbh|20", "summary": "o.gpkg"}, {"summary": "o.json"}, DBH),
    ("a folder stands", CHECK, {"stands": "dbh|20", "output": file("d.csv", lambda path: path.mkdir())}, {"output": "o.csv"}, DBH),
    ("Move it away", CHECK, {"stands": "dbh|20", "output": text("o.gpkg", "x" * 999)}, {"output": "p.gpkg"}, DBH),
    ("Rename them", CHECK, *stands(lambda folder: shapes()(folder).rename(folder / "a!b.gpkg"), shapes(dbh=[20])), DBH),
    ("Choose another file", TYPES, {"stands": MIXED, "typing": saved(FORM, "save_curves", stands=FOREST)}, {"typing": saved(TYPES, "save_typing", stands=MIXED)}, FIR),
    ("Restore it", TYPES, {"stands": MIXED, "typing": text("t.silva", "x")}, {"typing": None}, FIR),
    # Fields and keys
    (r"Choose one \(--dbh\)", CHECK, {"stands": "dbh,DBH_mm|20,1"}, {"dbh": "dbh"}, DBH),
    ("Rename all but one", CHECK, *stands("dbh,slope,slope%|20,9,16", "dbh,slope,x|20,9,16"), DBH),
    ("not a plain number", CHECK, *stands("dbh|20 cm", "dbh|20"), DBH),
    ("without a key", CHECK, {"stands": "a|1", "attributes": "b,dbh|1,20"}, {"key": "a", "table_key": "b"}, DBH),
    ("Check --key", CHECK, {"stands": "id|1", "attributes": "id,b,dbh|9,1,20"}, {"table_key": "b"}, DBH),
    ("Keep one, add fields", CHECK, {"stands": "id,b|1,1|1,2", "attributes": "id,b,dbh|1,1,20|1,2,30"}, {"key": ["id", "b"]}, DBH),
    ("no field for", TYPES, {"stands": "id|1", "composition_table": "id,x,share|1,Pinus,9"}, {"row_species": "x"}, PINE),
    # Composition
    ("could be found", TYPES, {"stands": "x|7杉3马"}, {"composition": "x"}, FIR),
    ("share above 0", TYPES, *stands("sp1,pct1|Pinus,0", "sp1,pct1|Pinus,100"), PINE),
    ("two ways", TYPES, {"stands": PAIRS, "composition": "composition", "species_columns": "x"}, {"species_columns": ()}, FIR),
    ("one share for each", TYPES, {"stands": PAIRS, "species_codes": ["a", "b"], "species_shares": "x"}, {"species_shares": ["x", "y"]}, PINE),
    ("is not a composition", TYPES, {"stands": "composition,x|1+,7杉3马"}, {"composition": "x"}, FIR),
    ("main storey", TYPES, {"stands": "id|1", "composition_table": "id,sp,share,layer|1,Pinus,6,x|1,Pinus,4,y"}, {"row_storey": "none"}, PINE),
    ("neither conifer", TYPES, {"stands": MIXED, "species_table": "name,group|x,tree"}, {"species_table": "name,group|x,"}, FIR),
    ("with --category", TYPES, {"stands": "species,x|Pinus,", "category": "x"}, {"category": "none"}, PINE),
    ("two new names", TYPES, {"stands": MIXED, "type_names": "forest_type,new_name|杉木,a|杉木,b"}, {"type_names": "forest_type,new_name|杉木,a"}, {"forest_type": "a"}),
    # The user's own tables, in an encoding that cannot be detected
    ("encoding is unclear", TYPES, {"stands": "species|Sw", "species_table": text("t.csv", "name,synonyms|Świerk żółty,Sw", "cp1250")}, {"encoding": "cp1250"}, {"forest_type": "Świerk żółty"}),
    ("encoding is unclear", TYPES, {"stands": MIXED, "type_names": text("t.csv", "forest_type,new_name|,Świerk żółty", "cp1250")}, {"encoding": "cp1250"}, FIR),
    ("encoding is unclear", CHECK, {"stands": "dbh|20", "site_codes": text("t.csv", "fact,class,codes|landform,Świerk żółty,1", "cp1250")}, {"encoding": "cp1250"}, DBH),
    ("encoding is unclear", FORM, {"stands": NUMBERED, "grade_table": text("t.csv", "forest_type,grade_2,grade_1,a|pine,2,4,Świerk żółty", "cp1250")}, {"encoding": "cp1250"}, {"site_grade": 1}),
    # Sizes
    ("both means", FORM, {"stands": FOREST.assign(x=FOREST.qmd)[["x", "height"]], "grade_limits": [2, 4]}, {"dbh": "x"}, {"site_grade": 1}),
    ("types are fitted", FORM, {"stands": NUMBERED, "forest_type": "id", "grade_limits": [2, 4]}, {"forest_type": "forest_type"}, {"site_grade": 1}),
    ("no grade limits", FORM, {"stands": FOREST, "grade_limits": [4]}, {"grade_limits": [2, 4]}, {"site_grade": 1}),
    ("as if in metres", CHECK, {"stands": "dbh" + "|0.5" * 5}, {"dbh_unit": "cm"}, {"checked_dbh": 0.5}),
    ("the unit of 'dbh'", CHECK, {"stands": "dbh|2000"}, {"dbh_unit": "mm"}, {"checked_dbh": 200}),
    ("If its unit is another", CHECK, {"stands": "dbh,height|200,60"}, {"dbh_unit": "cm", "height_unit": "m"}, {"checked_dbh": 200}),
    ("Bring them to one unit", CHECK, *stands(IN_FEET, FOREST), FIRST),
    ("table of their own", CHECK, {"stands": TALL, "height_unit": "m"}, {"stands": TALL[60:]}, {"checked_height": 27}),
    ("times the basal area", CHECK, {"stands": FOREST.assign(ba=FOREST.ba / 5)}, {"basal_area": "none"}, FIRST),
    ("times the basal area", CHECK, {"stands": FOREST.assign(qmd=FOREST.qmd * np.pi)[["qmd", "stems", "ba"]]}, {"dbh_unit": "girth"}, FIRST),
    ("held girths", CHECK, {"stands": FOREST.assign(qmd=FOREST.qmd * np.pi)[["qmd", "height", "age"]]}, {"dbh_unit": "girth"}, FIRST),
    ("stand for each stand's total", CHECK, {"stands": TOTALS.assign(stems=TOWNS.stems * 20, area_ha=20)}, {"stems_unit": "stand"}, SIZED),
    ("hectares are not known", CHECK, *stands(TOTALS, TOTALS.assign(area_ha=TOTALS.area * 3)), SIZED),
    ("hectares are not known", CHECK, {"stands": "dbh,总株数|20,900"}, {"stems_unit": "ha"}, DBH),
    ("volumes may be in other units", CHECK, {"stands": TOWNS.assign(volume=TOWNS.volume.mask(IN_A, TOWNS.volume / 15))}, {"volume_unit": "ha"}, SIZED),
    ("Write all rows in degrees", CHECK, {"stands": FLAT_A}, {"slope_unit": "degrees"}, {"problem_level": 0}),
    ("Write all rows in degrees", CHECK, *stands(FLAT_A, FLAT_A.rename(columns={"坡度": "slope_deg"})), {"problem_level": 0}),
    ("Write all rows in one way", CHECK, *stands(SOIL.assign(soil_depth=SOIL.soil_depth.mask(IN_A, 1 + SOIL.index % 3)), SOIL), {"problem_level": 0}),
    ("too few of its codes", CHECK, {"stands": LAND}, {"site_codes": text("c.csv", "fact,class,codes|land_class,forest,0301|land_class,open,7|land_class,open,8|land_class,not_forest,1104")}, DBH),
    ("one kind of DBH", CHECK, *stands("stand_dbh_cm,stand_dbh_kind|20,x", "stand_dbh_cm,stand_dbh_kind|20,quadratic"), DBH),
    # Positions
    ("Assign projection", JOIN, {"climate": tif("bio1", 16), "stands": shapes(crs=None)}, {"stands": shapes()}, BIO1),
    ("zone prefix", JOIN, {"climate": tif("bio1", 16), "stands": shapes(PREFIXED)}, {"stands": shapes(PREFIXED, crs=4528)}, BIO1),
    ("cannot be moved", JOIN, {"dem": file("dem.tif", raster, [[300]]), "stands": shapes(crs=4326)}, {"stands": shapes()}, HEIGHT),
    ("datum grid may be", JOIN, {"climate": tif("bio1", 16), "stands": shapes(crs=LOCAL + " +nadgrids=absent.gsb +type=crs")}, {"stands": shapes()}, BIO1),
    ("Check the CRS", CHECK, *stands(shapes(crs=4326, dbh=[20]), shapes(dbh=[20])), DBH),
    ("Swap X and Y", JOIN, {"climate": tif("bio1", 16), "stands": shapes(SWAPPED)}, {"stands": shapes()}, BIO1),
    ("lost sign", CHECK, *stands(shapes(*NEAR, shapely.Point(-119.4, 28), crs=4326, dbh=[20] * 9), shapes(shapely.Point(-119.4, 28), crs=4326, dbh=[20])), DBH),
    ("has no geometry", JOIN, {"climate": tif("bio1", 16), "stands": "id|1"}, {"stands": POINT}, BIO1),
    ("where its plots are", REQUEST, {"stands": None, "trees": TREES}, PLOTS, PLACED),
    ("is not a CRS", REQUEST, PLOTS | {"coordinate_crs": "x"}, {"coordinate_crs": "EPSG:4326"}, PLACED),
    ("even if they are swapped", REQUEST, PLOTS | {"trees": "e,n|450200,3099500"}, {"coordinate_crs": f"EPSG:{ZONE}"}, {"long": 119.4935}),
    ("needs a plot field", REQUEST, LISTED | {"plots_key": "nr"}, {"plot": "code"}, PLACED),
    ("Check --plot", REQUEST, LISTED | {"plot": "code", "plots_key": "plot"}, {"plots_key": "nr"}, PLACED),
    ("Give --dem or --elevation", REQUEST, {"stands": shapes(z=[300])}, {"elevation": "z"}, {"el": 300}),
    # Rasters
    ("nothing to join", JOIN, {}, {"dem": DEM}, HEIGHT),
    ("covers them", JOIN, *climate(tif("bio1", 16, transform=Affine(1, 0, 9, 0, -1, 9)), tif("bio1", 16)), BIO1),
    ("Assign Projection", JOIN, *climate(tif("bio1", 16, crs=None), tif("bio1", 16)), BIO1),
    ("Georeferencer", JOIN, *climate(tif("bio1", 16, crs=None, transform=None), tif("bio1", 16)), BIO1),
    ("copy it again", JOIN, *climate(text("bio1.tif", "x"), tif("bio1", 16)), BIO1),
    ("Download it again", JOIN, *climate(text("bio.zip", "x"), tif("bio1", 16)), BIO1),
    ("one period, version", JOIN, *climate([tif("bio1", 16), tif("a_bio1", 17)], tif("bio1", 16)), BIO1),
    ("would both write", JOIN, {"rasters": tif("status", 5)}, {"rasters": tif("state", 5)}, {"state": 5}),
    ("codes of classes", JOIN, {"rasters": tif("wrb", 1.5), "class_rasters": tif("zone", 1.5)}, {"rasters": tif("depth", 1.5), "class_rasters": ()}, {"depth": 1.5}),
    ("its own file", JOIN, *climate(tif("wc2.1_30s_bio", [16, 8]), [tif("bio1", 16), tif("bio2", 8)]), BIO1),
    ("one file for each", JOIN, *climate(tif("wc2.1_30s_bio", BIO[[0, 1, 2, 3, 5, 4, *range(6, 19)]]), [tif("bio5", 31), tif("bio6", 1)]), {"bio5": 31}),
    ("rightly named", JOIN, *climate([tif("bio5", 1), tif("bio6", 31)], [tif("bio5", 31), tif("bio6", 1)]), {"bio5": 31}),
    ("calendar order", JOIN, *climate(tif("wc2.1_30s_tmin", TMIN[TEXT_ORDER]), [tif("wc2.1_30s_tmin", TMIN), tif("wc2.1_30s_tmax", TMAX)]), {"MAT": 16.1667}),
    ("one resolution", JOIN, *climate([*WARMTH, *months("prec", RAIN, **COARSE)], [*WARMTH, *months("prec", RAIN)]), RAINY),
    ("heights themselves", JOIN, {"dem": tif("dem", [1, 2, 3])}, {"dem": DEM}, HEIGHT),
    ("ft or m", JOIN, {"dem": FEET, "stands": shapes(shapely.Point(6_000_100, 1_999_900), crs=2227)}, {"dem_unit": "ft"}, {"dem_elev": 304.8}),
    # ClimateAP
    ("not its input", JOIN, *climate("ID1,ID2,lat,long,el|1,2,28,119,5", CLIMATE + "15"), MAT),
    ("no field ID1", JOIN, *climate("MAT,MAP|15,900", CLIMATE + "15"), MAT),
    ("Remove one", JOIN, *climate("ID1,TD,DT|1,20,20", CLIMATE + "15"), MAT),
    ("Keep the rows of one", JOIN, *climate(CLIMATE + "15|" + CLIMATE.split("|")[1] + "16", CLIMATE + "15"), MAT),
    ("one period at a time", JOIN, *climate([text("a.csv", CLIMATE + "15"), text("b.csv", CLIMATE + "16")], CLIMATE + "15"), MAT),
    ("belong together", JOIN, {"stands": shapes(nr=[1]), "climate_key": "nr", "climate": CLIMATE.replace("28.", "38.") + "9"}, {"climate": CLIMATE + "15"}, MAT),
    # The site model's fields
    ("is the answer", FIT, LEARN | {"extra_predictors": "site_grade"}, {"extra_predictors": ()}, LEARNT),
    ("Fill it", FIT, LEARN | {"extra_predictors": "empty"}, {"extra_predictors": ()}, LEARNT),
    ("Name it as one too", FIT, LEARN | {"categories": "sheet"}, {"extra_predictors": "sheet"}, LEARNT),
    ("correct the field", FIT, LEARN | {"stands": GRADED.assign(site_grade="good")}, LEARN, LEARNT),
    ("to judge by the DEM", FIT, LEARN | {"stands": shapes(*ON_HILL, **SLOPES), "dem": HILL, "predictors": "slope", "stand_block": "sheet"}, {"slope_unit": "percent"}, LEARNT),
    ("add the fields", PREDICT, BY_SOIL | {"stands": FOREST}, BY_SOIL, BEST),
    ("no climate predictor", PREDICT, BY_SOIL | {"future_climate": tif("bio1", 16)}, {"future_climate": ()}, BEST),
    ("coarse cells", PREDICT, {"model": saved(FIT, "output", **BY_SLOPE), "stands": HILLSIDE, "dem": DEM}, {"dem": HILL}, BEST),
    ("accept a flattering", FIT, LEARN | {"stands": GRADED.rename(columns={"sheet": "x"})}, {"stand_block": "x"}, LEARNT),
]
# fmt: on


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("words", "tool", "given", "advice", "wanted"),
    [pytest.param(*c, id=c[0], marks=[pytest.mark.slow] * (c[1] in (FIT, PREDICT))) for c in CASES],
)
def test_the_advice_works(tmp_path, monkeypatch, words, tool, given, advice, wanted):
    monkeypatch.setattr("silvasite.core.io.writing.MAX_PACKAGE_FIELDS", 50)
    monkeypatch.setattr("silvasite.core.io.sheets.MAX_TEXT_BYTES", 50_000)
    monkeypatch.setattr("silvasite.core.inventory.stands.type_tables.MAX_TYPES", 50)
    follow(tmp_path, words, tool, given, advice, wanted)
