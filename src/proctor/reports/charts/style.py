"""What all charts share: colours, the frame, and how a group is named.

Untrusted text goes only into data values and the values of parameters. Scales are keyed by number and look their
labels up, since Vega-Lite pastes a list of names into an expression, and two labels can shorten to the same text.
"""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from proctor.core.text import one_line
from proctor.reports.figures import Group, Report
from proctor.reports.tables.model import Unit, shortened
from proctor.reports.tables.peers import UNRANKED, peers_of, unsettled_suffix
from proctor.reports.tables.remarks import condition_notes, describe_tasks

Spec = dict[str, Any]

FARTHEST = 1e150
"""The largest value to draw. Vega's scales overflow near the largest float."""
_WIDTH = 560
_LETTER = 5.7
"""The mean width of a letter, in pixels."""
_NARROW = 500
_LONG_LEGEND = 10
_TIME_UNITS = (("hours", 3600), ("minutes", 60), ("seconds", 1))
# Eight colours, told apart further by one of four dashes and of seven shapes.
_DASHES = ([1, 0], [7, 3], [2, 2], [9, 3, 2, 3])
_SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down", "triangle-left")


@dataclass(frozen=True)
class Theme:
    paper: str
    ink: str
    faint: str
    grid: str
    groups: Sequence[str]
    """The groups' colours, from Okabe and Ito's palette for colour-blind readers."""


_ON_LIGHT = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#999999")
_ON_DARK = ("#2b8fd0", "#e8701a", "#12b386", "#d98cb8", "#f0e442", "#9bd7fa", "#f2f2f2", "#8a8a8a")
LIGHT = Theme(paper="#ffffff", ink="#1f2328", faint="#59636e", grid="#e3e6ea", groups=_ON_LIGHT)
DARK = Theme(paper="#14171c", ink="#e6e9ee", faint="#a0a9b4", grid="#2e343d", groups=_ON_DARK)


class ChartContext:
    """The theme and groups of one task set, best first. A group looks the same in every chart of a report."""

    def __init__(self, report: Report, task_set: str | None, dark: bool) -> None:
        peers = peers_of(report)
        self.groups = peers.get(task_set or next(iter(peers), ""), [])
        self.theme = DARK if dark else LIGHT
        self._numbers = {group.label: number for number, group in enumerate(report.groups)}
        self._names = [_name(group) for group in report.groups]

    def datum(self, group: Group) -> Spec:
        return {"group": self._numbers[group.label], "name": _name(group)}

    def marks_of(self, groups: Sequence[Group], *channels: str, legend: bool = True) -> Spec:
        """Returns the encodings that tell the groups apart, with one legend for them all."""
        numbers, colours = [self._numbers[group.label] for group in groups], self.theme.groups
        ranges: dict[str, list[Any]] = {
            "color": [colours[number % len(colours)] for number in numbers],
            "strokeDash": [_DASHES[number // len(colours) % len(_DASHES)] for number in numbers],
            "shape": [_SHAPES[number % len(_SHAPES)] for number in numbers],
        }
        columns = f"(width < {_NARROW} ? 1 : {1 + (len(groups) > _LONG_LEGEND)})"
        key = {
            "labelExpr": fitted("names[datum.value]", f"width / {columns} - 45"),
            "columns": {"expr": columns},
            "title": None,
        }
        channels = ("color", *channels)
        return {each: category("group", numbers, ranges[each], key if legend else None) for each in channels}

    def row_chart(
        self, title: str, note: str, shown: Sequence[Group], rows: Sequence[Spec], layers: Sequence[Spec]
    ) -> Spec:
        """Builds a chart with a line for each row. Its name and `words` go above it, and so take none of its width."""
        y, has_words = pixels("y"), "words" in rows[0]
        room = f"width - {85 if has_words else 0}"
        name = {"type": "text", "align": "left", "x": 0, "dy": -14, "limit": {"expr": room}}
        text = {"value": {"expr": fitted("datum.name", room)}}
        words = {"type": "text", "align": "right", "x": "width", "dy": -14, "color": self.theme.faint}
        layers = [
            layer(rows, {"type": "rule", "color": self.theme.grid, "aria": False}, y=y),
            *layers,
            layer(rows, name, y=y, text=text, tooltip=tooltip(name="Agent")),
            layer(rows if has_words else [], words, y=y, text={"field": "words"}),
        ]
        return self.chart(title, note, shown, rows[-1]["y"] + 16, layers)

    def chart(self, title: str, note: str, shown: Sequence[Group], height: float, layers: Sequence[Spec]) -> Spec:
        """Builds a chart as one layered view, the only kind that Vega-Lite can fit to its container."""
        theme = self.theme
        unranked = f"{UNRANKED} marks an agent that is not ranked." * any(not group.ranked for group in shown)
        counting = "The attempts in brackets count as 0." * any(group.unsettled for group in shown)
        caveats = [counting, *condition_notes(shown)]
        notes = [f"{describe_tasks(shown[0])}. {unranked}", one_line(note), *caveats]
        wrapped = [[line for each in notes for line in textwrap.wrap(each, letters)] for letters in (50, 96)]
        subtitle = f"notes[width < {_NARROW} ? 0 : 1]"
        words = {"labelColor": theme.ink, "titleColor": theme.ink, "labelFontSize": 11, "titleFontSize": 12}
        return {
            "title": {"text": {"expr": "heading"}, "subtitle": {"expr": subtitle}, "limit": {"expr": "width"}},
            "params": [
                {"name": "heading", "value": one_line(title)},
                {"name": "notes", "value": wrapped},
                {"name": "caption", "value": " ".join(filter(None, (one_line(note), unranked, *caveats)))},
                {"name": "names", "value": self._names},
            ],
            "width": _WIDTH,
            "height": height,
            "padding": 12,
            "background": theme.paper,
            "layer": [each for each in layers if "data" not in each or each["data"]["values"]],
            "config": {
                "font": "Helvetica, Arial, sans-serif",
                "view": {"stroke": None},
                "text": {"color": theme.ink, "fontSize": 11},
                "title": {
                    "anchor": "start",
                    "frame": "group",
                    "color": theme.ink,
                    "fontSize": 14,
                    "offset": 14,
                    "subtitleColor": theme.faint,
                    "subtitleFontSize": 11,
                    "subtitlePadding": 5,
                },
                "axis": {
                    **words,
                    "domainColor": theme.faint,
                    "tickColor": theme.faint,
                    "gridColor": theme.grid,
                    "titleFontWeight": "normal",
                    "tickCount": 6,
                    "labelOverlap": True,
                },
                "legend": {
                    **words,
                    "orient": "bottom",
                    "direction": "vertical",
                    "labelLimit": 0,
                    "symbolLimit": 0,
                    "symbolOpacity": 1,
                },
            },
        }


def untitled(spec: Spec) -> tuple[Spec, str, str]:
    """Splits off a chart's heading and caption for a page to show, since Vega cuts off a title that wraps."""
    values = {each["name"]: each.get("value") for each in spec["params"]}
    return {key: value for key, value in spec.items() if key != "title"}, values["heading"], values["caption"]


def time_unit(seconds: float) -> tuple[str, int]:
    """Returns the name and the length in seconds of the unit for an axis of this length."""
    return next((each for each in _TIME_UNITS if seconds >= 3 * each[1]), _TIME_UNITS[-1])


def _name(group: Group) -> str:
    """Returns a group's name with the unranked mark first, where it cannot be cut off."""
    return f"{UNRANKED} " * (not group.ranked) + shortened(group.label) + unsettled_suffix(group)


def fitted(text: str, room: str) -> str:
    """Returns a Vega expression that cuts the middle out of a long text, since labels differ at their ends."""
    return f"truncate({text}, max(12, floor(({room}) / {_LETTER})), 'center')"


def layer(values: Sequence[Spec], mark: Spec, **encoding: Any) -> Spec:
    return {"data": {"values": list(values)}, "mark": mark, "encoding": encoding}


def quantity(field: str, title: str | None, unit: Unit, **scale: Any) -> Spec:
    axis = {"format": {"share": "~%", "dollars": "$,.6~r"}.get(unit, ",.8~g"), "title": title}
    return {"field": field, "type": "quantitative", "axis": axis, "scale": scale}


def category(field: str, numbers: Sequence[int], looks: Sequence[object], legend: Spec | None) -> Spec:
    return {"field": field, "type": "nominal", "scale": {"domain": numbers, "range": looks}, "legend": legend}


def pixels(field: str) -> Spec:
    return {"field": field, "type": "quantitative", "scale": None, "axis": None}


def tooltip(**titles: str) -> list[Spec]:
    return [{"field": field, "type": "nominal", "title": title} for field, title in titles.items()]


def dot(theme: Theme, size: int = 70) -> Spec:
    return {"type": "point", "filled": True, "size": size, "opacity": 1, "stroke": theme.paper, "strokeWidth": 0.75}


def row_at(number: int) -> int:
    """Returns the middle of a row, in pixels from the top."""
    return 22 + 36 * number
