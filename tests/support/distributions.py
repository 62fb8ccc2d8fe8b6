"""Installed packages that add to Proctor, made by writing what pip would."""

import sys
import textwrap

from proctor.core import registry


def write_distribution(site, name, entry_points, modules=(), version="1.0"):
    """`entry_points` maps each group to its names and references; `modules` maps each module's name to its source."""
    info = site / f"{name.replace('-', '_')}-{version}.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    groups = (
        f"[{group}]\n" + "".join(f"{key} = {value}\n" for key, value in entries.items())
        for group, entries in entry_points.items()
    )
    (info / "entry_points.txt").write_text("".join(groups))
    for module, source in dict(modules).items():
        (site / f"{module}.py").write_text(textwrap.dedent(source))
        sys.modules.pop(module, None)
    registry._installed.cache_clear()
