"""The report, in a real browser."""

import re

import numpy as np
import pytest

import pgmkit as pk
from pgmkit import plots
from tests import cases
from tests.invented import in_a_row, invented_fit, mapped_county, tame


def tip(page, area):
    page.locator(f'#map path[data-area="{area}"]').hover()
    return page.inner_text("#tip")


def figures(text, label):
    return [float(n) for n in re.search(f"{label}: (.*)", text)[1].replace(",", "").split(" to ")]


@pytest.mark.parametrize("name", cases.BUILDERS)
def test_every_model_has_a_working_page(opened, name):
    model = cases.case(name)
    page = opened(invented_fit(model, values=tame(model)))
    sections = page.eval_on_selector_all("section", "all => all.map(each => each.id)")
    own = ["areas"] * bool(model.spec.area_column) + ["regimes"] * bool(model.bound.chains)
    assert sections == ["verdict", "model", "effects", *own, "checks", "data", "source"]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.text_content("#source pre") == model.stan_code
    assert not re.search(
        r"\b(undefined|NaN|null)\b", " ".join(page.locator("#effects, #areas").all_inner_texts())
    )


def test_the_map_shows_the_fits_numbers(opened):
    fit = mapped_county()
    page = opened(fit, threshold=1.2)
    assert page.inner_text(".verdict").startswith("Converged")
    assert "CONVERGED" not in page.inner_text("body")
    overall = fit.risk(by="area").loc["e"]
    assert figures(tip(page, 4), "Relative risk") == pytest.approx([overall["mean"]], rel=0.006)

    def fills():
        return page.eval_on_selector_all(
            "#map [fill]", "all => all.map(p => p.getAttribute('fill'))"
        )

    before = fills()
    page.fill("#slider", "3")
    assert page.inner_text("#period") == "t 2"
    assert fills() != before
    text, risk = tip(page, 4), fit.risk().loc["e", 2]
    assert figures(text, "95% interval") == pytest.approx(list(risk[["lower", "upper"]]), rel=0.006)
    assert figures(text, "Observed y") == list(fit.model.data.query("area == 'e' and t == 2")["y"])
    assert re.search(r"Relative risk: \D$", tip(page, 2), re.MULTILINE)  # a gap in the data

    third = fit.risk().xs(2, level="t")["mean"]
    listed = page.locator("#ranking tbody th").all_inner_texts()
    assert listed[: len(third)] == list(third.sort_values(ascending=False).index)
    page.select_option("#layer", label="Probability above 1.2")
    chance = fit.exceedance(1.2).xs(2, level="t")["probability"]
    top = page.locator("#ranking tbody th").first.inner_text()
    assert chance[top] == pytest.approx(chance.max(), abs=0.01)

    page.fill("#search", "F")
    page.click("#ranking tbody tr")
    assert page.text_content("#series").startswith("f: Relative risk")
    page.click("#play")
    page.wait_for_function("() => document.getElementById('period').value !== 't 2'")


def test_an_area_without_data_is_marked_and_listed_last(opened):
    rows = cases.table(3, "abcd").assign(y=lambda rows: rows["y"].where(rows["area"] != "b"))
    model = cases.crossed(rows, in_a_row("abcd"))
    values = tame(model) | {"bym2": np.array([0.0, 3, 0, 0])}
    fit = invented_fit(model, values=values)
    assert fit.risk(by="area")["mean"].idxmax() == "b"
    page = opened(fit)
    assert page.locator("#ranking tbody th").last.inner_text() == "b"
    assert "Observed y: no data" in tip(page, 1)
    assert "no data" not in tip(page, 0)
    assert "Areas with no data on y: b." in page.inner_text("#areas")
    assert plots.area_risks(fit).axes[0].get_yticklabels()[-1].get_text() == "b (no data)"


def test_users_text_stays_text(opened):
    hostile = "</script><script>alert(1)</script>"
    names = [
        "<script>",
        hostile,
        '"><img src=x onerror=alert(2)>',
        "{{ 7 * 7 }}",
        "$a$ &amp;",
        "東京",
        "g",
    ]
    rows = cases.table(3, names)
    rows.attrs["notes"] = [hostile]
    graph = in_a_row(names)
    model = cases.county(rows, graph=graph)
    page = opened(invented_fit(model, values=tame(model)), title=hostile)
    assert page.inner_text("h1") == page.inner_text("#data li") == hostile
    assert sorted(page.locator("#ranking tbody th").all_text_contents()) == sorted(names)
    for area, name in enumerate(graph.nodes):
        assert tip(page, area).splitlines()[0] == name
    assert page.locator("script").count() == 2
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "NOT CONVERGED"),
        ({"apart": 1.0}, "NOT CONVERGED"),
        ({"method": "laplace"}, "APPROXIMATE"),
    ],
)
def test_an_unsound_fit_says_so_wherever_one_looks(opened, options, words):
    page = opened(mapped_county(60, **options))
    assert page.title().startswith(words)
    assert page.inner_text(".verdict").startswith(words)
    assert page.inner_text("#drawing .stamp") == words
    assert page.locator("#effects tbody .flag").count() > 0
    page.locator("footer").scroll_into_view_if_needed()
    assert 0 <= page.locator("#caution").bounding_box()["y"] < 50
    if "apart" in options:
        flagged = page.locator("#verdict tbody th:has(.flag)").all_inner_texts()
        assert flagged == [f"intercept[{k}] differs between modes" for k in (1, 2)]


def test_a_suppressed_cell_shows_no_count(opened):
    rows = cases.suppressed(cases.table(3, "abcd"))
    area, period = rows.loc[rows["y"] == "Suppressed", ["area", "t"]].iloc[0]
    model = cases.county(rows, graph=in_a_row("abcd"), suppressed=(1, 4))
    fit = invented_fit(model, values=tame(model))
    page = opened(fit)
    assert "Observed y: partly suppressed" in tip(page, "abcd".index(area))
    page.fill("#slider", str(period + 1))
    assert "Observed y: suppressed" in tip(page, "abcd".index(area))


def test_several_outcomes_can_be_chosen(opened):

    terms = [pk.icar("area", in_a_row("abcd"))]
    model = pk.Model("u + v ~ x", rows := cases.table(1, "abcd"), family="gaussian", terms=terms)
    page = opened(invented_fit(model, values=tame(model)))
    assert not page.is_visible("#slider")
    page.select_option("#outcome", label="v")
    assert figures(tip(page, 1), "Observed v") == pytest.approx([rows["v"][1]], abs=0.06)


def test_the_page_fits_a_phone(opened):
    page = opened(mapped_county(60))
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
