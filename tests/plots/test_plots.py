from io import BytesIO
from xml.etree import ElementTree

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import pgmkit as pk
from pgmkit import datasets, plots
from pgmkit.plots.outlines import Outlines
from pgmkit.plots.style import Scale
from tests import cases
from tests.invented import in_a_row, invented_fit, mapped_county, quietly, tame

FUTURE = cases.table(9).query("t > 5")
OF_A_FIT = {
    name: getattr(plots, name) for name in plots.__all__ if name not in ("choropleth", "graph_map")
}
OF_A_FIT["effect"] = lambda fit: plots.effect(fit, "bym2")
OF_A_FIT["forecast_fan"] = lambda fit: plots.forecast_fan(fit, FUTURE)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def drawn_words(figure):
    with mpl.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := BytesIO(), format="svg")
    return [text.text for text in ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")]


def painted(figure, panel=0):
    return figure.axes[panel].collections[0].get_array().filled(np.nan)


@pytest.mark.parametrize("name", OF_A_FIT)
def test_only_an_unconverged_fit_is_stamped(name):
    assert "NOT CONVERGED" in drawn_words(OF_A_FIT[name](mapped_county(60)))
    assert not [t for t in OF_A_FIT[name](mapped_county()).texts if "CONVERGED" in t.get_text()]


def test_an_approximate_fit_is_stamped():
    assert "APPROXIMATE" in drawn_words(plots.risk_map(mapped_county(60, method="laplace")))


def test_maps_paint_the_fits_own_numbers():
    fit, areas = mapped_county(), list("abcdefgh")
    overall, third = fit.risk(by="area"), fit.risk().xs(2, level="t").reindex(areas)
    np.testing.assert_allclose(painted(plots.risk_map(fit)), overall["mean"])
    np.testing.assert_allclose(painted(plots.risk_map(fit, 2)), third["mean"])
    np.testing.assert_allclose(painted(plots.risk_maps(fit, [0, 2]), 1), third["mean"])
    np.testing.assert_allclose(painted(plots.uncertainty_map(fit, 2)), third.eval("upper - lower"))
    chance = fit.exceedance(1.2, by="area")["probability"]
    np.testing.assert_allclose(painted(plots.exceedance_map(fit, 1.2)), chance)
    parts = plots.effect_parts(fit)
    np.testing.assert_allclose(painted(parts, 1) + painted(parts, 2), painted(parts), atol=0.01)


def test_a_choropleth_matches_by_id():
    figure = plots.choropleth(pd.Series({"c": 3.0, "a": 1.0}), in_a_row("cba"))
    np.testing.assert_equal(painted(figure), [1, np.nan, 3])
    lefts = [path.vertices[:, 0].min() for path in figure.axes[0].collections[0].get_paths()]
    assert lefts == sorted(lefts, reverse=True)
    assert "No value" in drawn_words(figure)


def test_a_ratio_of_zero_is_low_and_not_missing():
    figure = plots.choropleth(pd.Series({"a": 0.0, "b": 2.0}), in_a_row("ab"), "ratio")
    areas = figure.axes[0].collections[0]
    assert tuple(areas.to_rgba(areas.get_array())[0]) == areas.cmap(0.0)


def test_a_heat_map_labels_its_rows_rightly():
    fit = mapped_county()
    ax = plots.regime_heatmap(fit, kind="filtered").axes[0]
    order = [label.get_text() for label in ax.get_yticklabels()]
    expected = fit.state_probs("filtered")[2].unstack().reindex(order)
    np.testing.assert_allclose(ax.images[0].get_array().filled(np.nan), expected)


def test_a_fan_shows_the_forecast_and_what_then_happened():
    fit = mapped_county()
    ax = plots.forecast_fan(fit, FUTURE, ["e"]).axes[0]
    forecast, lines = fit.forecast(FUTURE).loc["e"], {ln.get_label(): ln for ln in ax.lines}
    np.testing.assert_allclose(lines["Mean"].get_xydata(), forecast["mean"].reset_index())
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == forecast["upper"].max()
    assert list(lines["Observed"].get_ydata()[-3:]) == list(FUTURE.query("area == 'e'")["y"])


def test_suppressed_cells_are_not_drawn():
    rows = cases.suppressed(cases.table())
    model = cases.county(rows, suppressed=(1, 4))
    figure = plots.fitted_vs_observed(invented_fit(model, values=tame(model)))
    known = rows.loc[rows["y"] != "Suppressed", "y"]
    assert sorted(figure.axes[0].lines[0].get_ydata()) == sorted(known)


def test_users_text_is_not_mathematics():
    ids = ["$\\notasymbol$", "$5 to $10", "a/b", "<script>", "100%_x^2", "d", "e"]
    rows = cases.table(3, ids).rename(columns={"x": "$x$", "t": "$t$"})
    model = pk.Model(
        "y ~ `$x$`", rows, exposure="expected", terms=[pk.iid("area")], time="$t$", area="area"
    )
    fit = invented_fit(model, 60, values=tame(model))
    assert {*ids, "$t$"} <= set(drawn_words(plots.risk_heatmap(fit)))
    assert set(ids) <= set(drawn_words(plots.area_risks(fit)))
    for plot in plots.coefficients, plots.traces, plots.ess:
        assert "beta[$x$]" in drawn_words(plot(fit, "beta"))


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2021-01-01", periods=9, freq="MS"),
        pd.period_range("2021Q1", periods=9, freq="Q"),
        pd.CategoricalIndex([f"{2021 + n}" + "x" for n in range(9)], ordered=True),
        pd.Index(np.arange(2021, 2030)),
    ],
)
def test_any_kind_of_period_labels_the_axis(times):
    rows = cases.table(9, "a").assign(t=times)
    fit = invented_fit(cases.series(rows[:8]))
    for figure in plots.regime_timeline(fit), plots.forecast_fan(fit, rows[8:]):
        assert any("202" in word for word in drawn_words(figure))


@given(st.lists(st.floats(0, 1e6) | st.just(np.nan), min_size=1))
def test_risk_diverges_around_one(values):
    scale = Scale.of_ratios(values)
    assert scale.mapping["norm"](1.0) == pytest.approx(0.5)
    assert scale.ticks == sorted(set(scale.ticks))


def test_a_rate_is_not_called_relative():
    rows = cases.table(1).assign(expected=1e5)
    model = cases.disease_map(rows, in_a_row("abcdefh"))
    words = drawn_words(plots.risk_map(invented_fit(model, values=tame(model))))
    assert "Rate of y per unit of expected" in words


def test_the_far_states_become_insets():
    counties = datasets.us_counties()
    outlines = Outlines.of(counties.geometry)

    def extent(*codes):
        chosen = outlines.shapes[counties["fips"].str[:2].isin(codes)]
        return shapely.multipolygons(shapely.get_parts(chosen)).convex_hull

    for inset in extent("02"), extent("15"), extent("72"), extent("66", "69"), extent("60"):
        assert inset.area < 1.5 * extent("48").area
        assert not any(inset.intersects(extent(state)) for state in ("06", "04", "35", "48", "12"))
    assert extent("06", "23").bounds[2] - extent("06").bounds[0] > 0.9 * outlines.width


def test_the_graph_is_drawn_with_its_islands():
    figure = plots.graph_map(in_a_row("abcd").with_edges(remove=[("c", "d")]))
    assert len(figure.axes[0].collections[1].get_segments()) == 2
    assert "Without a neighbour" in drawn_words(figure)


def test_the_users_settings_are_left_alone():
    before = dict(mpl.rcParams)
    plots.traces(mapped_county(60))
    assert dict(mpl.rcParams) == before


@pytest.mark.parametrize(
    ("name", "plot", "message"),
    [
        ("county", plots.risk_map, "with_shapes"),
        ("map", plots.risk_heatmap, "time="),
        ("map", plots.regime_timeline, "no regimes"),
        ("series", plots.area_risks, "area="),
        ("series", plots.regime_heatmap, "regime_timeline"),
        ("county", lambda fit: plots.regime_timeline(fit, "nowhere"), "nowhere"),
        ("county", lambda fit: plots.risk_map(fit, 99), "no t 99"),
    ],
)
def test_a_plot_that_the_model_cannot_have_says_why(name, plot, message):
    with pytest.raises(pk.PgmkitError, match=message):
        quietly(plot, invented_fit(cases.case(name)))
