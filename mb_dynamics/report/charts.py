"""Builds the figures, whose data `page/charts.js` plots in the browser."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.report.markup import note, tag

_MAX_POINTS = 1500
LIMIT_COLOR = "#c22f3d"
_PALETTE = (
    *("#0b6fb8", "#e07b1a", "#2a9158", "#8a56b5", "#17a2b0"),
    *("#8c5a3c", "#d160a5", "#66717d", "#9a9a1f", "#243b6b"),
)


def color(index: int) -> str:
    """Return a curve's colour. It is never red, which is reserved for limits."""
    return _PALETTE[index % len(_PALETTE)]


class Series(NamedTuple):
    name: str
    color: str
    #: None for a curve that does not depend on time.
    times: Floats | None
    y: Floats
    #: The abscissa, if it is not time.
    x: Floats | None = None


class Limit(NamedTuple):
    """A horizontal line at `y`, a vertical line at `x` or, with both, the box of ±x and ±y."""

    color: str
    y: float | None
    x: float | None = None


class Field(NamedTuple):
    """A heat map on a uniform grid, with `values` indexed by (x, y). NaN leaves a cell blank."""

    label: str
    x: Floats
    y: Floats
    values: Floats
    #: The upper end of the colour scale, which starts at 0.
    top: float
    #: Whether x and y have the same unit, and so are drawn to the same scale.
    to_scale: bool


def chart(
    title: str,
    y_label: str,
    series: Sequence[Series],
    *,
    x_label: str = "",
    limits: Sequence[Limit] = (),
    field: Field | None = None,
    from_zero: bool = False,
    remark: str = "",
) -> Element:
    """Return a figure. It is plotted against time, unless it has an `x_label`."""
    plot = {
        "timed": not x_label,
        "x_label": x_label or "time (s)",
        "y_label": y_label,
        "from_zero": from_zero,
        "series": [_series(each) for each in series],
        "limits": [limit._asdict() for limit in limits],
        "field": field and _field(field),
    }
    parts = [tag("figcaption", "", title), tag("svg", role="img", aria_label=title)]
    parts += [tag("div", "legend"), *([note(remark)] if remark else [])]
    return tag("figure", "", *parts, data_chart=json.dumps(plot, separators=(",", ":")))


def side_by_side(figures: Sequence[Element], kind: str = "") -> Element:
    return tag("div", f"charts {kind}".strip(), *figures)


def evenly_spaced_rows(count: int, most: int) -> Integers:
    """Return at most `most` evenly spaced rows out of `count`, including the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def extremes(columns: Sequence[Floats], most: int) -> Integers:
    """Return about `most` rows, keeping each column's minimum and maximum in each interval."""
    count = len(columns[0])
    if count <= most:
        return np.arange(count)
    rows = {0, count - 1}
    for interval in np.array_split(np.arange(count), most // (2 * len(columns))):
        for column in columns:
            values = np.nan_to_num(column[interval])
            rows |= {interval[values.argmin()], interval[values.argmax()]}
    return np.array(sorted(rows))


def _series(series: Series) -> dict[str, Any]:
    rows = extremes([each for each in (series.y, series.x) if each is not None], _MAX_POINTS)
    return {
        "name": series.name,
        "color": series.color,
        "t": None if series.times is None else series.times[rows].round(9).tolist(),
        "y": _numbers(series.y[rows]),
        "x": None if series.x is None else _numbers(series.x[rows]),
    }


def _field(field: Field) -> dict[str, Any]:
    def edges(centers: Floats) -> list[float]:
        half = (centers[1] - centers[0]) / 2
        return [centers[0] - half, centers[-1] + half]

    values = [_numbers(column, 3) for column in field.values]
    return field._asdict() | {"x": edges(field.x), "y": edges(field.y), "values": values}


def _numbers(values: Floats, digits: int = 6) -> list[float | None]:
    return [float(f"{value:.{digits}g}") if np.isfinite(value) else None for value in values]
