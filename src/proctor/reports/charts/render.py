"""Drawing a spec, with no browser and no network."""

from proctor.reports.charts.style import Spec

_PIXELS_PER_POINT = 3


def to_svg(spec: Spec) -> str:
    import vl_convert  # it holds a JavaScript engine, which tables do not need

    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])


def to_png(svg: str) -> bytes:
    import vl_convert

    return vl_convert.svg_to_png(svg, ppi=72 * _PIXELS_PER_POINT)
