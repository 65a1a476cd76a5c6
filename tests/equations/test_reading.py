"""A typed equation gives what its paper's formula gives, or an error that names the slip."""

import json
import math
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad

import silvasite
from silvasite import InputError
from silvasite.core.methods.mortality.expressions import parse

pytestmark = pytest.mark.filterwarnings("ignore::silvasite.SilvasiteWarning")

FT2_AN_ACRE = 0.3048**2 / 0.40468564224  # in m² a hectare
TREES = pd.DataFrame({"dbh_cm": [10.0, 25.0, 60.0], "bal_m2ha": [30.0, 12.0, 0.0]})
SUMS = (3.5 - 4 * 2.54 / TREES.dbh_cm - 0.008 * TREES.bal_m2ha / FT2_AN_ACRE).to_numpy()

# Tables 2 and 4 of "Developing Tree Mortality Models Using Bayesian Modeling Approach", Forests
# 13(4), 604. Its plots have 400 m², and its coefficients are logits of survival.
LARCH_VARIABLES = {
    "DL": '{ is = "dl", unit = "m²/400 m²", range = [0, 4.28], mean = 1.52 }',
    "RD": '{ is = "relative_dbh", range = [0.16, 2.93], mean = 0.95 }',
    "SMD": '{ is = "qmd", unit = "cm", range = [12.69, 33.44], mean = 23.03 }',
    "DT": '{ is = "TD", unit = "°C", range = [28.3, 29.0], mean = 28.52 }',
    "MAP": '{ is = "MAP", unit = "mm", range = [574, 789], mean = 583 }',
}
LARCH_DBH = [8.0, 12.5, 15.0, 18.0, 21.0, 21.0, 24.5, 27.0, 30.0, 33.5, 38.0, 44.0]


def larch(intercept, variances="{}", predicts="survival", **terms):
    lines = [
        'citation = "Forests 13(4), 604, Table 4"\nspecies = ["Larix principis-rupprechtii"]',
        f'predicts = "{predicts}"\nlink = "logit"\nperiod_years = "none"\nvariances = {variances}',
        *(f"variables.{name} = {LARCH_VARIABLES[name]}" for name in terms),
        *(f"terms.{name} = {value}" for name, value in {"intercept": intercept, **terms}.items()),
    ]
    return "\n".join(lines)


def expit(x):
    return 1 / (1 + np.exp(-x))


@pytest.mark.parametrize(
    ("intercept", "terms", "block", "plot"),
    [
        (1.703, {"DL": -1.411, "RD": 7.194}, 0, 0),
        (-0.051, {"DL": -0.961, "RD": 4.494, "SMD": 0.053}, 0, 0),
        (3.617, {"DL": -1.243, "RD": 5.584, "MAP": -0.003}, 0, 1.126),
        (-0.608, {"DL": -1.055, "RD": 5.501, "SMD": 0.092}, 1.368, 0.577),
    ],
)
def test_the_larch_papers_coefficients(typed, intercept, terms, block, plot):
    text = larch(intercept, f"{{ block = {block}, plot = {plot} }}", **terms)
    model = silvasite.import_equation(typed(text=text))
    trees = pd.DataFrame({"plot": 1, "dbh_cm": LARCH_DBH, "trees_per_ha": 25.0, "MAP": 640.0})
    found = model.predict(trees, years=10)  # with no period, the years change nothing
    quadratic = math.sqrt(sum(d * d for d in LARCH_DBH) / len(LARCH_DBH))
    for dbh, chance in zip(LARCH_DBH, found.p_dead, strict=True):
        larger = sum((d / 100) ** 2 for d in LARCH_DBH if d > dbh)
        values = {"DL": larger, "RD": dbh / quadratic, "SMD": quadratic, "MAP": 640}
        x, sd = intercept + sum(terms[n] * values[n] for n in terms), math.sqrt(block + plot)
        mean = quad(lambda u, x=x, sd=sd: NormalDist().pdf(u) * expit(-x - sd * u), -9, 9)[0]
        assert chance == pytest.approx(mean, rel=2e-4)
    assert set(found.tree_status) == {"unreliable_model;not_validated"}
    with pytest.raises(InputError, match="no period"):
        model.predict_stands(pd.DataFrame({"dbh": [20.0], "height": 15.0, "basal_area": 25.0}))


@pytest.mark.parametrize(
    "text",
    [
        larch(1.703, predicts="death", DL=-1.411, RD=7.194),  # as its Eq. 4 has it
        larch(1.727, DL=-1.409, RD=-1.119),
        larch(-0.8265, DL=-1.104, RD=6.611, SMD=0.1167, DT=3.118, MAP=-0.0012),
        larch(-16.81, DL=-0.944, RD=6.36, SMD=0.1187, DT=6.42, MAP=-0.026),
    ],
    ids=["sign", "slope", "intercept of Table 3", "intercept of Table 4"],
)
def test_the_larch_papers_misprints_are_refused(typed, text):
    with pytest.raises(InputError, match=r"typical tree.*misprint"):
        silvasite.import_equation(typed(text=text))
    assert silvasite.import_equation(typed(text="extreme = true\n" + text)).is_fitted


@pytest.mark.parametrize("predicts", ["survival", "death"])
@pytest.mark.parametrize(
    ("link", "formula"),
    [
        ("logit", expit),
        ("probit", np.vectorize(NormalDist().cdf)),
        ("cauchit", lambda x: 0.5 + np.arctan(x) / np.pi),
        ("cloglog", lambda x: 1 - np.exp(-np.exp(x))),
        ("loglog", lambda x: np.exp(-np.exp(-x))),
    ],
)
def test_each_link_compounds_over_its_period(typed, link, formula, predicts):
    path = typed("logit", link, "survival", predicts, "species", "extreme = true\nspecies")
    survival = formula(SUMS) if predicts == "survival" else 1 - formula(SUMS)
    found = silvasite.import_equation(path).predict(TREES, years=12).p_dead
    np.testing.assert_allclose(found, 1 - survival ** (12 / 5), atol=1e-9)


@pytest.fixture(scope="module")
def glm(county):
    trees = silvasite.read_trees(county / "trees.csv")[:2500]
    names = ["dbh_cm", "inv_dbh", "height_m", "bal_m2ha", "species"]
    model = silvasite.MortalityModel(model="glm", predictors=names).fit(trees)
    return trees[:300], model.coefficients_.estimate, model.predict(trees[:300]).p_dead


@settings(max_examples=12)
@given(
    dbh=st.sampled_from([("cm", 1), ("mm", 0.1), ("inches", 2.54), ("m", 100)]),
    height=st.sampled_from([("m", 1), ("ft", 0.3048), ("dm", 0.1)]),
    area=st.sampled_from([("m2/ha", 1), ("ft^2/ac", FT2_AN_ACRE), ("m²/mu", 15), ("cm2/m2", 1)]),
    sign=st.sampled_from([1, -1]),
    centre=st.floats(-20, 20),
    scale=st.floats(0.1, 10),
)
def test_a_fitted_glm_typed_in_other_units_predicts_the_same(
    glm, tmp_path_factory, dbh, height, area, sign, centre, scale
):
    trees, fitted, wanted = glm
    b, path = sign * fitted, tmp_path_factory.mktemp("glm") / "glm.toml"
    lines = [
        f'citation = "Own fit"\npredicts = "{"death" if sign > 0 else "survival"}"',
        'link = "logit"\nperiod_years = 1\n[variables]',
        f'D = {{ is = "dbh", unit = "{dbh[0]}", range = [{1 / dbh[1]}, {120 / dbh[1]}] }}',
        f'H = {{ is = "height", unit = "{height[0]}", range = [0, {50 / height[1]}], '
        f"centre = {centre}, scale = {scale} }}",
        f'L = {{ is = "bal", unit = "{area[0]}", range = [0, {90 / area[1]}] }}\n[terms]',
        f"intercept = {b.iloc[0] + b.height_m * height[1] * centre}",
        f'D = {b.dbh_cm * dbh[1]}\n"D^-1" = {b.inv_dbh / dbh[1]}',
        f"H = {b.height_m * height[1] * scale}\nL = {b.bal_m2ha * area[1]}\n[by.species]",
        *(f"{json.dumps(n[8:])}.intercept = {b[n]}" for n in b.index if n.startswith("species=")),
    ]
    path.write_text("\n".join(lines), "utf-8")
    np.testing.assert_allclose(silvasite.import_equation(path).predict(trees).p_dead, wanted, 1e-6)


@pytest.mark.parametrize(
    ("variable", "fields", "value"),
    [
        ('is = "bio1", unit = "°F", range = [30, 70]', {"bio1": 10.0}, 50),
        ('is = "TD", unit = "F", range = [10, 70]', {"TD": 10.0}, 18),
        ('is = "MAP", unit = "in", range = [10, 70]', {"MAP": 1016.0}, 40),
        ('is = "slope", unit = "degrees", range = [0, 60]', {"slope_pct": 100.0}, 45),
        ('is = "slope", unit = "fraction", range = [0, 2]', {"dem_slope": 45.0}, 1),
        ('is = "aspect_cos", range = [-1, 1]', {"dem_slope": 9.0, "dem_aspect": 60.0}, 0.5),
        ('is = "crown_ratio", unit = "fraction", range = [0, 1]', {"crown_ratio_pct": 40.0}, 0.4),
        ('is = "stems", unit = "trees/acre", range = [9, 900]', {"plot_stems_ha": 988.4215}, 400),
        # 247.1 stems a hectare of 10 inches
        (
            'is = "sdi", unit = "trees/acre", range = [9, 900]',
            {"sdi": 247.1054 * 1.016**1.605},
            100,
        ),
        ('field = "budworm", range = [0, 9]', {"budworm": 4.0}, 4),
    ],
)
def test_variables_are_read_in_the_papers_unit(typed, variable, fields, value):
    path = typed("[terms]", f'V = {{ {variable} }}\n[terms]\n"V / {value}" = 0.5')
    found = silvasite.import_equation(path).predict(TREES.assign(**fields), years=5).p_dead
    np.testing.assert_allclose(found, expit(-SUMS - 0.5), 1e-6)


def test_classes_add_their_coefficients_and_strangers_are_flagged(typed):
    classes = '[by.species."Pinus nigra"]\nintercept = 1\nD = 0.1\n[by.soil]\nclay.intercept = -1'
    path = typed('"all"', '["Pinus nigra", "Quercus ilex"]', "-0.008", f"-0.008\n{classes}")
    trees = TREES.assign(species=["pinus  NIGRA", "Quercus ilex", "Fagus sylvatica"], soil="clay")
    found = silvasite.import_equation(path).predict(trees, years=5)
    np.testing.assert_allclose(found.p_dead, expit(1 - SUMS - [1 + 1 / 2.54, 0, 0]))
    assert found.tree_status.str.contains("new_category").tolist() == [False, False, True]


def test_a_tree_beyond_the_range_is_flagged_and_held_at_the_edge(typed):
    model = silvasite.import_equation(typed('"all"', '"Pinus nigra"'))
    trees = pd.DataFrame({"dbh_cm": [5.08, 3.0, 20.0, None], "bal_m2ha": 9.0})
    found = model.predict(trees.assign(species=["Pinus nigra"] * 2 + ["Quercus ilex"] * 2))
    assert found.p_dead[0] == found.p_dead[1] and np.isnan(found.p_dead[3])
    firsts = ["unreliable_model", "outside_training", "new_category", "missing_predictor"]
    assert [status.split(";")[0] for status in found.tree_status] == firsts
    pd.testing.assert_series_equal(model.predict(trees).p_dead, found.p_dead)
    with pytest.raises(InputError, match="no cut points"):
        model.predict(trees, cut="youden")
    called = model.predict(trees.loc[[2] * 2000].reset_index(), cut="random")
    assert called.pred_dead.mean() == pytest.approx(called.p_dead[0], abs=0.01)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_what_notepad_saves_and_a_pdf_pastes_is_read(typed, encoding):
    source = "华北落叶松单木枯损模型，林业科学，表四"
    changes = (
        "-4.0",
        "−4.0",
        "-0.008",
        "–0.008",
        "\n",
        "\r\n",
        "Made up",
        source,
        "logit",
        "Logit",
    )
    model = silvasite.import_equation(typed(*changes, encoding=encoding))
    np.testing.assert_allclose(model.predict(TREES, years=5).p_dead, expit(-SUMS))
    assert model.model_.hazard.equation.citation.startswith(source)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("link =", "lnk =", "'lnk': This key is unknown.*link"),
        ('unit = "in"', 'units = "in"', "'variables.D.units': This key is unknown"),
        ("period_years = 5", "", "'period_years': It is missing"),
        ("period_years = 5", "period_years = 0", "above 0"),
        ("period_years = 5", "period_years = 2020", "'period_years': It cannot be"),
        ("Made up (2020), Table 1", "", "'citation': It is missing"),
        ('species = "all"', "", "'species': It is missing"),
        ("survival", "death", "typical tree would have a 92.8 %"),
        ("survival", "alive", "'alive' is unknown.*survival, death"),
        ('"dbh"', '"girth"', "'girth' is unknown.*dbh, height"),
        ('"in"', '"furlong"', "'furlong' is not a unit.*cm"),
        ('"in"', '"m2/ha"', "not a unit"),
        ('unit = "in", ', "", "'variables.D.unit': It is missing"),
        ('"in"', '"m"', "beyond what this variable can be"),
        (", range = [2, 30]", "", "'variables.D.range': It is missing"),
        ("[2, 30]", "[2,5, 30]", "'variables.D.range': It cannot be"),
        ("[2, 30]", "[30, 2]", "lower and the higher"),
        ("[2, 30]", "[2, 30], mean = 45", "outside the range"),
        ("[2, 30]", "[0, 30]", "'terms.1/D': It has no value at D = 0"),
        ("3.5", "3,5", "intercept = 3,5.*with a point"),
        ("3.5", '"3,5"', "needs a number"),
        ("3.5", "nan", "needs a number"),
        ("3.5", "true", "needs a number"),
        ("intercept = 3.5", "", "intercept = 0"),
        ('"1/D"', "1/D", "straight quotes"),
        ('"1/D"', '"1/DBH"', "'DBH' is not under"),
        ('"1/D"', '"log(D)"', "ln, log10"),
        ('"1/D"', '"D^0,5"', "decimal point"),
        ('"1/D"', '"D^0.5 # 2"', "may hold only"),
        ("BAL = -0.008", "", "'variables.BAL': No term uses it"),
        ("BAL = -0.008", "BAL = -0.008\nvariances.plot = 1", "above the first"),
        ("BAL = -0.008", "BAL = -0.008\n[variances]\nplot = -1", "A variance must be"),
        ('"bal", unit = "ft²/acre"', '"dbh", unit = "cm"', "the same measure"),
        ('"all"', '["Abies alba"]\nby.species."Abis alba".D = 1', "Check the spelling"),
    ],
)
def test_a_slip_is_named(typed, old, new, message):
    with pytest.raises(InputError, match=r"^typed\.toml.*" + message):
        silvasite.import_equation(typed(old, new))


HEIGHT = 'H = { is = "height", unit = "m", range = [2, 30] }'
INCHES = 'E = { is = "dbh", unit = "in", range = [2, 30] }'


@pytest.mark.parametrize(
    ("slip", "message", "mend"),
    [
        (("link =", "lnk ="), "Choose from: .*link", ("lnk", "link")),
        (("survival", "alive"), "Choose from: survival", ("alive", "survival")),
        (("survival", "death"), r"or death \(predicts\)", ("death", "survival")),
        (("period_years = 5", ""), "Give the years", ("link", "period_years = 5\nlink")),
        (('species = "all"', ""), 'write "all"', ("link", 'species = "all"\nlink')),
        (('"all"', "[1.5]"), "as in", ("[1.5]", '["Pinus nigra"]')),
        (("Made up (2020), Table 1", ""), "Name the authors", ('""', '"Anon. (2020), Table 1"')),
        (("intercept = 3.5", ""), "Write intercept", ("[terms]", "[terms]\nintercept = 3.5")),
        (("BAL = -0.008", ""), "Add its term", ("[terms]", "[terms]\nBAL = -0.008")),
        (("[terms]", f"{HEIGHT}\n[terms]"), "take it out", (HEIGHT, "")),
        (("[terms]", f"{INCHES}\n[terms]\nE = 0"), "Use one for both", (INCHES, "", "E =", "D =")),
        (("[2, 30]", "[0, 30]"), "narrow the range", ("[0, 30]", "[2, 30]")),
        (("[2, 30]", "[30, 2]"), "such as", ("[30, 2]", "[2, 30]")),
        (("[2, 30]", "[2, 30], mean = 45"), "Check both", ("45", "15")),
        (('"in"', '"m"'), "Check the range and the unit", ('"m"', '"in"')),
        (('unit = "in", ', ""), "the paper's unit", ('"dbh",', '"dbh", unit = "in",')),
        (('"ft²/acre"', '"ft2"'), "such as: .*ft2/acre", ('"ft2"', '"ft2/acre"')),
        (('"bal"', '"rivals"'), "Choose from: .*bal", ('"rivals"', '"bal"')),
        (('"dbh"', '"inches"'), "field in place of is", ('is = "inches"', 'field = "inches"')),
        (("BAL", "2B"), "a letter, then", ("2B", "B2")),
        (("BAL", "lambda"), "another name", ("lambda", "L")),
        (("3.5", "3,5"), "with a point", ("3,5", "3.5")),
        (("-0.008", "-.008"), "as 0.5", ("-.008", "-0.008")),
        (('"1/D"', "1/D"), "straight quotes", ("1/D", '"1/D"')),
        (("BAL = -0.008", "BAL = -0.008\nBAL = 1"), "Keep one", ("BAL = 1", "")),
        (("[terms]", "[terms]\n[terms]"), "Keep one", ("[terms]\n[terms]", "[terms]")),
        (('"all"', '["Abies alba"]\nby.species."Abis alba".D = 0'), "spelling", ("Abis", "Abies")),
    ],
)
def test_a_slip_that_is_mended_as_advised_gives_the_papers_equation(typed, slip, message, mend):
    with pytest.raises(InputError, match=message):
        silvasite.import_equation(typed(*slip))
    trees = TREES.assign(inches=TREES.dbh_cm / 2.54, species="Abies alba")
    found = silvasite.import_equation(typed(*slip, *mend)).predict(trees, years=5)
    np.testing.assert_allclose(found.p_dead, expit(-SUMS))


@pytest.mark.parametrize(
    "term",
    [
        "print(D)",
        "D.real",
        "D[0]",
        "'D'",
        "lambda: D",
        "ln(D, D)",
        "ln(x=D)",
        "1 < D < 2",
        "-" * 999,
    ],
)
def test_a_term_is_only_arithmetic(term):
    with pytest.raises(ValueError, match="not arithmetic"):
        parse(term)


def test_terms_follow_the_rules_of_arithmetic():
    wanted = {"-D²": -16, "2^-1·D": 2, "(D>3)+(D>=4)": 2, "max(D-5,0)+LN(exp(D))/sqrt(D)": 2}
    assert {term: parse(term)[0]({"D": 4.0}) for term in wanted} == pytest.approx(wanted)


@given(st.text("D1.+-*/^(),<ln² ", max_size=12))
def test_any_text_is_a_number_or_is_refused(term):
    try:
        formula, names = parse(term)
    except ValueError as error:
        assert "not arithmetic" in str(error)
    else:
        with np.errstate(all="ignore"):
            assert isinstance(formula(dict.fromkeys(names, 2.0)), float)
