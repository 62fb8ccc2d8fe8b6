import datetime
import json
import re
from xml.etree import ElementTree

import pytest
import vl_convert
from scipy import stats

from proctor.reports.charts.distribution import distribution_chart
from proctor.reports.charts.overview import curves_chart, dates_chart, failures_chart, frontier_chart, leaderboard_chart
from proctor.reports.charts.style import DARK, LIGHT
from proctor.reports.export import charts_of, to_svg
from proctor.reports.summary import summarise
from proctor.tasks.leaderboard import Leaderboard
from support.exported import HOSTILE, planned, run_of, study

NAMES = ["leaderboard", "against_time", "against_cost", "frontier", "failures", "by_date", "distribution-task-0"]
MARKED = f"zq {HOSTILE} zq"


@pytest.fixture(scope="module")
def hostile():
    return charts_of(*study([MARKED, "__proto__", "reference"], tasks=9, seeds=2, text=MARKED))


def values_of(spec, mark):
    """The data of each layer with that mark."""
    return [each.get("data", spec.get("data"))["values"] for each in spec["layer"] if each["mark"]["type"] == mark]


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*path, key))
    else:
        yield path, value


def colours_of(spec):
    scales = [each["encoding"]["color"] for each in spec["layer"] if "color" in each["encoding"]]
    return {
        pair
        for each in scales
        if each["field"] == "group"
        for pair in zip(each["scale"]["domain"], each["scale"]["range"], strict=True)
    }


def test_a_strangers_text_is_only_ever_a_value(hostile):
    for name, spec in hostile.items():
        json.dumps(spec, allow_nan=False)
        places = [path for path, value in leaves(spec) if "zq" in str(value)]
        assert places, name
        assert all("values" in path or (path[0], path[2]) == ("params", "value") for path in places)
        assert not any({"url", "href", "$schema"} & set(path) or "zq" in str(path) for path, _ in leaves(spec))
        assert all(value.isprintable() for _, value in leaves(spec) if isinstance(value, str))


@pytest.mark.parametrize("name", NAMES)
def test_each_chart_draws_hostile_labels_as_text(hostile, name):
    svg = ElementTree.fromstring(to_svg(hostile[name]))
    drawing = {"svg", "defs", "clipPath", "g", "path", "line", "rect", "text", "tspan"}
    assert {each.tag.partition("}")[2] for each in svg.iter()} <= drawing
    words = list(svg.itertext())
    assert any(each.startswith("zq =cmd|") for each in words)
    assert {"__proto__ with openai/model", "† reference with openai/model"} <= {w.partition(" (")[0] for w in words}
    assert not any(re.search(r"NaN|undefined|\de\+\d", each) for each in words)


def test_every_chart_can_fit_its_container(hostile):
    for name in NAMES:
        compiled = vl_convert.vegalite_to_vega(hostile[name] | {"width": "container"})
        assert any("containerSize" in each.get("init", "") for each in compiled["signals"]), name


def test_thirty_groups_look_different_and_each_the_same_everywhere():
    runs, report = study([f"agent-{number}" for number in range(30)], tasks=2, seeds=1)
    charts = charts_of(runs, report)
    assert len(set().union(*map(colours_of, charts.values()))) == 30
    for name, channel in (("against_time", "strokeDash"), ("frontier", "shape")):
        encoding = next(each["encoding"] for each in charts[name]["layer"] if channel in each["encoding"])
        looks = zip(encoding["color"]["scale"]["range"], map(str, encoding[channel]["scale"]["range"]), strict=True)
        assert len(set(looks)) == 30
    dark = leaderboard_chart(report, dark=True)
    assert (dark["background"], {colour for _, colour in colours_of(dark)}) == (DARK.paper, set(DARK.groups))
    assert charts["leaderboard"]["background"] == LIGHT.paper


def test_the_leaderboard_draws_the_standard_error_and_none_for_one_seed():
    spec = leaderboard_chart(summarise([run_of("agent", [planned("a", board=False)], [[20, 40, 90]])]))
    (bar,), error = values_of(spec, "rule")[-1], stats.sem([0.8, 0.6, 0.1])
    assert (bar["below"], bar["mean"], bar["above"]) == pytest.approx((0.5 - error, 0.5, 0.5 + error))
    single = leaderboard_chart(summarise([run_of("agent", [planned("a")], [[20]])]))
    assert not any("x2" in each["encoding"] for each in single["layer"])


def test_a_curve_steps_at_each_snapshot():
    snapshots = [{"path": "", "sha256": "", "seconds": 600, "cost": 0, "score": 60}]
    run = run_of("agent", [planned("a", board=False)], [[{"score": 20, "snapshots": snapshots, "seconds": 1200}]])
    spec = curves_chart(summarise([run]))
    assert [(point["x"], point["y"]) for point in values_of(spec, "line")[0]] == [(0, 0), (10, 0.4), (20, 0.8)]
    assert spec["layer"][0]["mark"]["interpolate"] == "step-after"
    assert "minutes" in spec["layer"][0]["encoding"]["x"]["axis"]["title"]


def test_the_frontier_passes_over_the_beaten_the_unranked_and_the_unpriced():
    agents = {"cheap": (60, 1), "beaten": (70, 2), "best": (10, 3), "reference": (0, 0.5), "unpriced": (5, None)}
    task = [planned("a", board=False)]
    runs = [run_of(name, task, [[score]], model="m", each={"cost": cost}) for name, (score, cost) in agents.items()]
    spec = frontier_chart(summarise(runs))
    assert sorted((point["cost"], point["mean"]) for point in values_of(spec, "line")[0]) == [(1, 0.4), (3, 0.9)]
    assert len(values_of(spec, "point")[0]) == 4
    assert "Left out, for want of a cost: 1." in " ".join(spec["params"][1]["value"][1])


def test_failures_stack_as_shares_of_all_attempts():
    spec = failures_chart(summarise([run_of("agent", [planned("a")], [["invalid", 5, "missing", "invalid"]])]))
    parts = [(part["cause"], part["from"], part["to"]) for part in values_of(spec, "rect")[0]]
    assert parts == [("invalid submission", 0, 0.5), ("no submission", 0.5, 0.75)]


def test_the_means_either_side_of_the_cut_off():
    tasks = [planned(f"t{year}", board=False, date=datetime.date(year, 1, 1)) for year in (2025, 2019, 2020)]
    runs = [run_of("agent", tasks, [[90], [10], [30]])]
    spec = dates_chart(summarise(runs, training_cutoffs={None: datetime.date(2020, 1, 1)}))
    assert {side["side"]: side["y"] for side in values_of(spec, "rule")[0]} == pytest.approx(
        {"before": 0.8, "after": 0.1}
    )
    assert not values_of(dates_chart(summarise(runs)), "rule")


def test_outliers_do_not_squeeze_a_distribution_and_are_not_hidden():
    standings = Leaderboard((*map(float, range(1, 100)), 1e12), "lower").standings
    runs = [run_of("agent", [planned("a", standings=standings)], [[15, 1e9, "invalid"]])]
    spec = distribution_chart(runs, summarise(runs), "a")
    (inside,), (beyond,) = values_of(spec, "point")
    assert (inside["x"], inside["medal"], beyond["words"]) == (15, "silver", "1e+09")
    assert 99 < beyond["x"] < 110
    assert "1.0% lie off the axis" in " ".join(spec["params"][1]["value"][1])


def test_a_distribution_is_in_the_order_of_its_own_task():
    scores = {"steady": [[30], [30]], "narrow": [[20], ["missing"]], "reference": [[0], [0]]}
    runs = [run_of(name, [planned("a"), planned("b")], own) for name, own in scores.items()]
    (places,) = values_of(distribution_chart(runs, summarise(runs), "a"), "point")
    from_the_top = [each["name"] for each in sorted(places, key=lambda each: each["y"])]
    assert from_the_top == ["narrow", "steady", "† reference"]


@pytest.mark.parametrize("scores", [(0.0,), (1.0,) * 20, (1e-300, 2e-300), (-1e308, 0.0, 1e308), (1e17, 1e17 + 16)])
def test_odd_leaderboards_have_an_axis(scores):
    runs = [run_of("agent", [planned("a", standings=Leaderboard(scores, "lower").standings)], [[scores[0]]])]
    spec = distribution_chart(runs, summarise(runs), "a")
    json.dumps(spec, allow_nan=False)
    low, high = spec["layer"][1]["encoding"]["x"]["scale"]["domain"]
    assert low < high


def test_a_chart_holds_one_task_set_and_an_idle_one_is_left_out():
    runs = [run_of("one", [planned("x/a")], [[5]]), run_of("two", [planned("b", board=False)], [[5]])]
    report = summarise(runs)
    first, second = (group.task_set for group in report.groups)
    charts = charts_of(runs, report)
    assert set(charts) == {
        *(f"{name}-{each}" for name in ("leaderboard", "against_time") for each in (first, second)),
        f"distribution-x+a-{first}",
    }
    assert [point["name"] for point in values_of(charts[f"leaderboard-{second}"], "point")[0]] == ["two"]
    assert charts_of([], summarise([])) == {}
