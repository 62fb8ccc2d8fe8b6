"""The styles and scripts that every page shares."""

from importlib.metadata import version
from pathlib import Path

from proctor.core.cache import cached
from proctor.core.home import proctor_home
from proctor.core.progress import activity

VEGA = "vega.js"

_STATIC = Path(__file__).parent / "static"


def asset_names() -> list[str]:
    return [*sorted(file.name for file in _STATIC.iterdir() if file.suffix in (".css", ".js", ".svg")), VEGA]


def read_asset(name: str) -> bytes:
    if name != VEGA:
        return (_STATIC / name).read_bytes()
    try:
        folder = proctor_home() / "vega" / version("vl-convert-python")
        return (cached(folder, lambda empty: _write_bundle(empty / VEGA)) / VEGA).read_bytes()
    except OSError:  # a home that cannot be written to costs only time
        return _bundle()


def _write_bundle(file: Path) -> None:
    file.write_bytes(_bundle())


def _bundle() -> bytes:
    """Returns Vega, Vega-Lite and Vega-Embed as one script, which vl-convert takes seconds to build."""
    import vl_convert

    with activity("Bundling the charts' library, once"):
        return vl_convert.javascript_bundle().encode()  # type: ignore[call-arg, unused-ignore]
