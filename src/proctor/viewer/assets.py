"""The styles and scripts that every page shares."""

from importlib.metadata import version
from pathlib import Path

from proctor.core.cache import cached
from proctor.core.home import proctor_home
from proctor.core.progress import activity

_STATIC = Path(__file__).parent / "static"


def read_assets() -> dict[str, bytes]:
    """Returns each asset by its address."""
    files = sorted(file for file in _STATIC.iterdir() if file.suffix in (".css", ".js", ".svg"))
    try:
        folder = proctor_home() / "vega" / version("vl-convert-python")
        vega = (cached(folder, _write_bundle) / "vega.js").read_bytes()
    except OSError:  # a home that cannot be written to costs only time
        vega = _bundle()
    return {f"assets/{file.name}": file.read_bytes() for file in files} | {"assets/vega.js": vega}


def _write_bundle(folder: Path) -> None:
    (folder / "vega.js").write_bytes(_bundle())


def _bundle() -> bytes:
    """Returns Vega, Vega-Lite and Vega-Embed as one script, which vl-convert takes seconds to build."""
    import vl_convert

    with activity("Bundling the charts' library, once"):
        return vl_convert.javascript_bundle().encode()  # type: ignore[call-arg, unused-ignore]
