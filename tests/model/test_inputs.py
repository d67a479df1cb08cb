"""Tables and options as people really give them: the same model, or an error that says why not."""

import decimal

import numpy as np
import pandas as pd
import pytest

import pgmkit as pk
from tests.cases import EDGES, GRAPH, county, ragged, suppressed, table

ROWS = table()
CLEAN = county(ROWS)


def assert_same(model, other):
    assert model.stan_code == other.stan_code
    for name, value in model.stan_data.items():
        np.testing.assert_allclose(value, other.stan_data[name], 1e-9, 1e-12, err_msg=name)


def plain(formula="y ~ x", rows=ROWS, *family, **options):
    return pk.Model(formula, rows, *family, **options)


def changed(column, value, row=7):
    return ROWS.assign(**{column: ROWS[column].astype(object).mask(ROWS.index == row, value)})


def by_area(n_states=2, **options):
    return pk.Regimes(n_states, "t", "area", **options)


DAYS = pd.Timestamp("2020-12-18") + pd.to_timedelta(7 * ROWS["t"], "D")
SPELLINGS = {
    "shuffled": ROWS.sample(frac=1, random_state=1),
    "nullable": ROWS.convert_dtypes(),
    "arrow": ROWS.convert_dtypes(dtype_backend="pyarrow"),
    "objects": ROWS.astype(object),
    "text": ROWS.astype(str),
    "decimals": ROWS.assign(x=ROWS["x"].map(decimal.Decimal)),
    "categorical ids and outcome": ROWS.astype(dict.fromkeys(["area", "t", "y"], "category")),
    "repeated index": ROWS.set_axis([0] * len(ROWS)),
    "keys as the index": ROWS.set_index(["area", "t"]),
    "keys as index and columns": ROWS.set_index(["area", "t"], drop=False),
    "ids in capitals and padded": ROWS.assign(area=" " + ROWS["area"].str.upper()),
    "dates": ROWS.assign(t=DAYS),
    "dates as text that sorts wrongly": ROWS.assign(t=DAYS.dt.strftime("%m/%d/%Y")),
    "years": ROWS.assign(t=ROWS["t"] + 2001.0),
}


@pytest.mark.parametrize("rows", SPELLINGS.values(), ids=SPELLINGS)
def test_the_same_table_spelt_otherwise(rows):
    assert_same(county(rows), CLEAN)


def test_an_index_that_the_model_does_not_name_labels_the_results():
    rows = ROWS.set_axis(pd.RangeIndex(100, 135, name="patient"))
    pd.testing.assert_index_equal(plain(rows=rows).simulate(seed=1).rows.index, rows.index)


def test_shuffled_edges_and_polygons_change_nothing():
    import geopandas
    import shapely

    edges = [(b, a) for a, b in reversed(EDGES)]
    assert_same(county(ROWS, graph=pk.Graph.from_edges(edges, nodes=list("hgfedcba"))), CLEAN)
    boxes = [shapely.box(x, 0, x + 1, 1) for x in (0, 2, 3, 5, 6, 7, 8, 9)]
    shapes = geopandas.GeoDataFrame({"id": list("abcdefgh")}, geometry=boxes)
    graphs = [pk.Graph.from_geometry(s, "id") for s in (shapes, shapes.sample(8, random_state=0))]
    assert_same(*(county(ROWS, graph=graph) for graph in graphs))


def test_rows_without_keys_may_be_shuffled_too():
    assert_same(plain("y ~ x + group"), plain("y ~ x + group", SPELLINGS["shuffled"]))


@pytest.mark.parametrize("spell", [int, float, "{:05d}".format, " {:05d}".format])
def test_numeric_ids_match_in_any_spelling(spell):
    codes = dict(zip("abcdefgh", range(6001, 6017, 2), strict=True))
    names = {area: f"{code:05d}" for area, code in codes.items()}
    graph = pk.Graph.from_edges([(names[a], names[b]) for a, b in EDGES], nodes=names.values())
    assert_same(county(ROWS.assign(area=ROWS["area"].map(codes).map(spell)), graph=graph), CLEAN)


@pytest.mark.parametrize(
    "group",
    [
        ROWS["group"].astype("string"),
        ROWS["group"].astype("string[pyarrow]"),
        pd.Categorical(ROWS["group"], list("zpqr")),
        ROWS["group"].mask(ROWS["t"] == 1, ROWS["group"] + " "),
    ],
    ids=["string", "arrow", "an unused category", "stray spaces"],
)
def test_categories_in_any_form(group):
    assert_same(plain("y ~ group", ROWS.assign(group=group)), plain("y ~ group"))


def test_what_counts_as_a_category():
    rows = ROWS.assign(code="0" + ROWS["t"].astype(str), flag=ROWS["w"] > 0)
    assert len(plain("y ~ code", rows).bound.panel.coefficients) == 4
    assert plain("y ~ C(t)").bound.panel.coefficients[0] == "C(t)[T.1]"
    assert plain("y ~ t + flag", rows).bound.panel.coefficients == ["t", "flag"]


def test_new_rows_keep_the_categories_of_the_fit():
    covariates = plain("y ~ group + C(t)").bound.panel.covariates
    few = ((ROWS["group"] == "r") & (ROWS["t"] > 1)).to_numpy()
    np.testing.assert_array_equal(covariates.matrix(ROWS[few]), covariates.matrix(ROWS)[few])
    with pytest.raises(pk.DataError, match="new"):
        covariates.matrix(ROWS.assign(group="new"))


def test_integers_do_not_overflow():
    model = plain("y ~ I(n**2)", ROWS.astype({"n": "int8"}))
    np.testing.assert_array_equal(model.bound.panel.design.covariates[:, 0], ROWS["n"] ** 2)


def test_true_and_false_are_binomial_outcomes():
    flags = ROWS["y"] > 5
    for y in flags, flags.astype("boolean"), flags.astype(object):
        numbers = plain(rows=ROWS.assign(y=1 * flags), family="binomial")
        assert_same(plain(rows=ROWS.assign(y=y), family="binomial"), numbers)


def test_zero_suppressed_empty_and_absent_differ():
    def size(rows):
        data = plain(rows=rows, suppressed=(1, 4)).stan_data
        return data["n_rows"], len(data["y"])

    assert size(changed("y", 0)) == (35, 35)
    assert size(changed("y", "Suppressed")) == (35, 38)
    assert size(changed("y", "")) == size(changed("y", None)) == size(ROWS.drop(7)) == (34, 34)
    assert len(plain(rows=changed("y", "")).simulate(seed=1).rows) == 35


def test_a_row_without_exposure_carries_no_information():
    rows = changed("expected", 0).assign(y=changed("y", 0)["y"])
    assert_same(county(rows), county(changed("y", None)))


def test_the_callers_table_is_neither_changed_nor_kept():
    rows = ROWS.copy()
    model = county(rows)
    pd.testing.assert_frame_equal(rows, ROWS)
    rows.loc[0, "y"] = 999
    pd.testing.assert_frame_equal(model.data, ROWS)


ALONE = pk.Graph.from_edges([], nodes=["a"])
SMALL = {
    "one row": lambda: plain(rows=ROWS.head(1)),
    "one area": lambda: plain(rows=table(5, "a"), terms=[pk.bym2("area", ALONE)], time="t"),
    "one group": lambda: plain(rows=ROWS.assign(group="p"), terms=[pk.iid("group")]),
    "one period": lambda: plain(rows=table(1), terms=[pk.bym2("area", GRAPH, per="t")]),
    "one state": lambda: plain(regimes=by_area(1, levels="pooled")),
    "a series with no outcome": lambda: county(ROWS.assign(y=ROWS["y"].mask(ROWS["area"] == "b"))),
    "only zeros": lambda: county(ROWS.assign(y=0)),
    "only intervals": lambda: plain(rows=ROWS.assign(y="<10")),
    "a constant outcome": lambda: plain("u ~ 1", ROWS.assign(u=0.0), "gaussian", regimes=by_area()),
    "only successes": lambda: plain("n ~ 1", family="binomial", trials="n"),
    "drivers as a list": lambda: plain(regimes=by_area(covariates=["x", "group"])),
    "a trend in the formula": lambda: plain("y ~ t", terms=[pk.rw2("t", trend=0)]),
}


@pytest.mark.parametrize("build", SMALL.values(), ids=SMALL)
def test_degenerate_tables_give_a_usable_model(build):
    model = build()
    assert all(np.isfinite(value).all() for value in model.stan_data.values())
    assert np.isfinite(model.simulate(seed=1).rows["eta"]).all()


BAD_DATA = [
    (changed("area", "zz"), "'zz'"),
    (changed("y", -1), r"'y' is negative in rows 7 \(area b, t 2\)"),
    (changed("y", 1.5), r"'y' is not a whole number in rows 7 "),
    (changed("y", np.inf), "'y' cannot be read in rows 7"),
    (changed("y", "many"), "'y' cannot be read in rows 7"),
    (suppressed(ROWS), r"suppressed=\(1, 9\)"),
    (pd.concat([ROWS, ROWS.iloc[[7]]]), r"same area and t is repeated in rows 7 \(area b, t 2\)"),
    (changed("x", None), r"'x' is missing in rows 7 \(area b, t 2\)"),
    (changed("x", " ").astype(str), "'x' is missing in rows 7 "),
    (changed("x", "1,5"), "'x' is not a number in rows 7 "),
    (changed("x", np.inf), "'x' is not finite in rows 7 "),
    (changed("expected", 0), "exposure 'expected' is 0, in rows 7 "),
    (changed("expected", -1), "'expected' is negative in rows 7 "),
    (changed("expected", None), "'expected' is missing or not a finite number in rows 7 "),
    (changed("t", None), "'t'"),
    (ROWS.assign(x=DAYS), "'x' holds dates"),
    (ROWS.assign(y=np.nan), "'y' has no values"),
    (ROWS.drop(columns="wealth"), "no column 'wealth'"),
    (ROWS.drop(columns="t"), "no column 't'"),
    (ROWS.rename(columns={"w": "x"}), "Columns repeat: x"),
    (ROWS.head(0), "no rows"),
    (ROWS.to_dict("list"), "DataFrame"),
]


@pytest.mark.parametrize(("rows", "message"), BAD_DATA, ids=[text for _, text in BAD_DATA])
def test_bad_data_are_named(rows, message):
    with pytest.raises(pk.DataError, match=message):
        county(rows)


def with_terms(*terms, **options):
    return plain(terms=terms, **options)


UNIDENTIFIED = {
    "slope of (x|I.*) cannot be identified": lambda: plain("y ~ x + I(2 * x + 1)"),
    "slope of x cannot be identified": lambda: plain(rows=ROWS.assign(x=0.1)),
    "'group' has one value": lambda: plain("y ~ group", ROWS.assign(group="p")),
    "'r' and 's' are the same": lambda: with_terms(pk.rw1("t", name="r"), pk.rw1("t", name="s")),
    "the same ICAR field": lambda: with_terms(pk.icar("area", GRAPH), pk.bym2("area", GRAPH)),
    "'bym2' and 'iid' both": lambda: with_terms(pk.bym2("area", GRAPH), pk.iid("area")),
    "'noise' and 'bym2' both": lambda: with_terms(pk.noise(), pk.bym2("area", GRAPH, per="t")),
    "gaussian family's own scatter": lambda: with_terms(pk.noise(), family="gaussian"),
    "binomial family's own scatter": lambda: with_terms(
        pk.noise(), family="binomial", rows=ROWS.assign(y=ROWS["y"] > 5)
    ),
    "has its own intercepts": lambda: with_terms(pk.iid("area"), regimes=by_area(levels="pooled")),
    "its own linear trend": lambda: plain("y ~ t", terms=[pk.rw2("t")]),
    "'rw1' needs more than 1": lambda: with_terms(pk.rw1("t"), rows=table(1)),
    "'rw2' needs more than 2": lambda: with_terms(pk.rw2("t"), rows=table(2)),
    "'ar1' needs more than 1": lambda: with_terms(pk.ar1("t"), rows=table(1)),
    "No series has two periods": lambda: county(table(1)),
    "'v' never varies": lambda: plain(rows=ROWS.assign(v=0.1), regimes=by_area(covariates="v")),
    "Nothing switches": lambda: by_area(switch=()),
    "cannot be ordered by zero_prob": lambda: plain(
        family="zero_inflated_poisson", regimes=by_area(switch="scale")
    ),
}
INVALID = {
    "A formula looks like": lambda: plain("y = x"),
    "each outcome once": lambda: plain("y + y ~ x"),
    "both sides": lambda: plain("y ~ x + y"),
    "backticks": lambda: plain("y ~ median income"),
    "terms= takes effects of groups": lambda: plain("y ~ x + (1 | area)"),
    "offset as exposure=": lambda: plain("y ~ x + offset(log(expected))"),
    "cannot use .*to_csv": lambda: plain("y ~ I(x.to_csv())"),
    r"'x \+ x\^2' as I": lambda: plain("y ~ x + x^2"),
    r"'I\(n\^2\)' as I": lambda: plain("y ~ I(n^2)"),
    "rename 'Intercept'": lambda: plain("y ~ Intercept", ROWS.assign(Intercept=ROWS["x"])),
    "name 'row' for itself": lambda: plain(
        "y ~ row", ROWS.assign(row=ROWS["x"]), regimes=pk.Regimes(2, memory=False)
    ),
    "name 'outcome' for itself": lambda: plain("y + n ~ outcome", ROWS.assign(outcome=ROWS["x"])),
    "name 'group' for itself": lambda: with_terms(pk.iid("group", name="group")),
    "no family 'normal'": lambda: plain(family="normal"),
    "takes no exposure": lambda: plain(family="gaussian", exposure="expected"),
    "trials= is for the binomial": lambda: plain(trials="n"),
    "exposure= takes the name": lambda: plain(exposure=ROWS["expected"]),
    "terms= takes values": lambda: with_terms(pk.noise),
    "regimes= takes": lambda: plain(regimes=2),
    "Give each a name=": lambda: with_terms(pk.iid("group"), pk.iid("area")),
    "iid takes names as text": lambda: with_terms(pk.iid(["group", "area"])),
    "needs a pk.Graph": lambda: pk.bym2("area", EDGES),
    "graphs of different areas": lambda: with_terms(pk.icar("area", GRAPH), pk.car("area", ALONE)),
    "bym2 is pk.icar": lambda: with_terms(pk.bym2("area", GRAPH, rho=1)),
    "is improper": lambda: with_terms(pk.leroux("area", GRAPH, rho=1)),
    "use a random walk": lambda: with_terms(pk.ar1("t", phi=1)),
    "type is 1, 2, 3 or 4": lambda: pk.interaction("area", GRAPH, "t", type=5),
    "season's period": lambda: with_terms(pk.seasonal("t", 52)),
    "noise cannot be a slope": lambda: with_terms(pk.noise(slope="x")),
    "and no slope": lambda: with_terms(pk.bym2("area", GRAPH, per="t", slope="x")),
    "1 or more": lambda: by_area(0),
    "needs time=": lambda: pk.Regimes(2),
    "needs by=": lambda: pk.Regimes(2, "t", levels="pooled"),
    "by= takes the name of one column": lambda: pk.Regimes(2, "t", ["area", "group"]),
    "is one of shared": lambda: by_area(transition="each"),
    "needs 'intercept' in switch=": lambda: by_area(levels="pooled", switch="x"),
    "mixture has no transitions": lambda: by_area(memory=False, covariates="x"),
    "'scale' cannot switch": lambda: plain(regimes=by_area(switch="scale")),
    "levels must be shared": lambda: plain("y + n ~ 1", regimes=by_area(levels="separate")),
    "sum to 1": lambda: plain(regimes=by_area(initial=[0.5, 0.6])),
    "takes no prior": lambda: plain(
        regimes=by_area(initial=[1, 0]), priors={"initial": pk.Dirichlet(2)}
    ),
    "so it cannot be pooled": lambda: plain(
        regimes=by_area(transition="pooled"), priors={"transition": [0.5, 0.5]}
    ),
    "must be above 0": lambda: county(ROWS, priors={"transition": np.eye(2)}),
    "does not fill": lambda: county(ROWS, priors={"transition": pk.Dirichlet([1, 2, 3])}),
    "pk.Dirichlet or pk.Fixed": lambda: county(ROWS, priors={"initial": pk.Beta(1, 1)}),
    "must ascend": lambda: county(ROWS, priors={"intercept": [1, 0]}),
    "cannot bound it": lambda: county(ROWS, priors={"intercept": pk.Uniform(-1, 1)}),
    "its prior lists 3": lambda: county(ROWS, priors={"intercept": [pk.Normal()] * 3}),
    "priors= has 'bym2_sd'": lambda: county(ROWS, priors={"bym2_sd": pk.HalfNormal()}),
    "only with Regimes": lambda: plain(priors={"intercept_sd": 1}),
    "slope of z, but": lambda: plain(priors={"beta": {"z": pk.Normal()}}),
    "must be a value such as": lambda: plain(priors={"beta": "normal(0, 1)"}),
    "iid_sd lies between": lambda: with_terms(pk.iid("area", sd=0)),
    "leaves no room": lambda: with_terms(pk.iid("area", sd=pk.Uniform(-2, -1))),
    "and for no other": lambda: with_terms(pk.leroux("area", GRAPH, rho=pk.PCRho())),
    "needs a probability above": lambda: with_terms(pk.bym2("area", GRAPH, rho=pk.PCRho(0.9, 0.1))),
    "sd must be positive": lambda: pk.Normal(0, -1),
    "must be a number": lambda: pk.Normal("0", 1),
}
REFUSED = UNIDENTIFIED | INVALID


@pytest.mark.parametrize("message", REFUSED)
def test_a_model_is_refused_with_the_reason(message):
    with pytest.raises(pk.ModelError, match=message):
        REFUSED[message]()


def test_fixing_one_of_two_scales_identifies_the_other():
    model = with_terms(pk.noise(), family="gaussian", priors={"sigma": 1})
    assert "sigma ~ Fixed(1.0)" in repr(model)


@pytest.mark.parametrize(
    "build",
    [
        lambda: by_area(51),
        lambda: plain(rows=changed("y", "0-5000")),
        lambda: plain("y ~ id", table(200).assign(id=lambda rows: "r" + rows.index.astype(str))),
        lambda: with_terms(pk.rw1("t"), rows=table(3_001, "a")),
    ],
)
def test_limits(build):
    with pytest.raises(pk.LimitError):
        build()


def test_printing_shows_the_equation_and_every_prior():
    text = repr(county(ragged(ROWS)))
    for line in [
        "y ~ Poisson(expected * exp(eta))",
        "eta = intercept[state] + beta . (x, wealth) + bym2[area] + noise",
        "state ~ Markov chain over t with 2 states, for each area",
        "intercept[state] ~ Normal(0, 1)",
        "beta[coef] ~ Normal(0, 0.5)",
        "bym2_sd ~ HalfNormal(0.5)",
        "bym2_rho ~ Beta(2, 2)",
        "noise_sd ~ HalfNormal(0.5)",
        "transition[from_state, to_state] ~ Dirichlet(1.0)",
        "initial[state] ~ Dirichlet(1.0)",
        "32 rows, 31 of them in the likelihood",
    ]:
        assert line in text


def test_a_name_that_the_posterior_cannot_hold_is_refused_before_sampling():
    rows = table().rename(columns={"group": "town/city"})
    with pytest.raises(pk.ModelError, match="town/city"):
        pk.Model("y ~ 1", rows, terms=[pk.iid("town/city")])
