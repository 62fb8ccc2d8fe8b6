"""Files in many formats for tests of the leak scan, and tasks with honest side tables."""

import io
import sqlite3
import subprocess
import tarfile
import zipfile

import numpy as np
import pandas as pd

import proctor
from proctor.authoring.checks.checker import check_task
from proctor.sandbox.registry import choose_sandbox
from support.datasets import examples, split, write_examples


def checked(folder):
    return check_task(proctor.load_task(folder), choose_sandbox(), solve=False)


def with_files(folder, table, files, **sections):
    """A task whose test set is the last third of `table`. A file is bytes, text or a table."""
    write_examples(folder, *split(table), **sections)
    for name, content in files.items():
        path = folder / (name if name.startswith("../") or "starter/" in name else f"public/{name}").removeprefix("../")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(as_bytes(content))
    return folder


def as_bytes(content):
    content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
    return content.encode() if isinstance(content, str) else content


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, as_bytes(content))
    return buffer.getvalue()


def tarred(files, times=None):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(as_bytes(content)), (times or {}).get(name, 0)
            archive.addfile(member, io.BytesIO(as_bytes(content)))
    return buffer.getvalue()


def saved(save, *arrays, **named):
    save(buffer := io.BytesIO(), *arrays, **named)
    return buffer.getvalue()


def database(tables, script=""):
    connection = sqlite3.connect(":memory:")
    for name, table in tables.items():
        table.to_sql(name, connection, index=False)
    connection.executescript(f"pragma secure_delete = off; {script}")
    return connection.serialize()


def workbook(**sheets):
    """The least that counts as an xlsx file."""
    space = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    files, listed, related = {}, "", ""
    for number, (name, table) in enumerate(sheets.items(), 1):
        rows = "".join(
            "<row>" + "".join(f'<c t="inlineStr"><is><t>{cell}</t></is></c>' for cell in row) + "</row>"
            for row in [table.columns, *table.itertuples(index=False)]
        )
        files[f"xl/worksheets/sheet{number}.xml"] = f"<worksheet><sheetData>{rows}</sheetData></worksheet>"
        state = "hidden" if number > 1 else "visible"
        listed += f'<sheet name="{name}" sheetId="{number}" r:id="r{number}" state="{state}"/>'
        kind = f"{space}/worksheet"
        related += f'<Relationship Id="r{number}" Type="{kind}" Target="worksheets/sheet{number}.xml"/>'
    files["xl/workbook.xml"] = f'<workbook xmlns:r="{space}"><sheets>{listed}</sheets></workbook>'
    files["xl/_rels/workbook.xml.rels"] = f"<Relationships>{related}</Relationships>"
    book = f'<Relationship Id="r" Type="{space}/officeDocument" Target="xl/workbook.xml"/>'
    return zipped(files | {"_rels/.rels": f"<Relationships>{book}</Relationships>"})


def git(folder, script):
    """Run shell commands in `folder`, with a git that reads none of this machine's settings."""
    folder.mkdir(parents=True, exist_ok=True)
    names = {f"GIT_{role}_{key}": "a@b.c" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
    variables = {"PATH": "/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM": "1", **names}
    return subprocess.run(["sh", "-ec", script], cwd=folder, env=variables, check=True, capture_output=True).stdout


def honest_task(folder, seed):
    """A task without a leak, whose side files are related to the target as real ones are."""
    random = np.random.default_rng(seed)
    kind, rows = random.choice(["binary", "rare", "classes", "numbers"]), int(random.choice([60, 150, 600, 3000]))
    table = examples("numbers", rows, seed, noise=random.choice([0.3, 0.7, 2]))
    cuts = {"binary": [0], "rare": [table["y"].quantile(0.93)], "classes": [-1, -0.3, 0.3, 1]}
    if kind in cuts:
        table["y"] = np.searchsorted(cuts[kind], table["y"])
    table["id"] = random.permutation(rows) + 1
    table["shop"] = random.integers(40, size=rows)
    if seed % 2:
        table["id"] = table["id"].map("C{:05}".format)
    drive = table["a"] + random.normal(size=rows)
    orders = table.loc[table.index.repeat(random.poisson(np.exp(drive / 2))), ["id", "a"]]
    orders = pd.DataFrame(
        {
            "id": orders["id"],
            "day": random.integers(1, 365, len(orders)),
            "amount": np.exp(orders["a"] + random.normal(size=len(orders))).round(2),
            "channel": random.choice(["web", "shop", "phone"], len(orders)),
        }
    ).sort_values("day")
    members = table.loc[drive > 0.5, "id"]
    files = {
        "orders.csv": orders,
        "members.txt": "\n".join(map(str, sorted(members))),
        "scores.csv": table[["id"]].assign(score=drive.round(3)).sort_values("score"),
        "shops.json": pd.DataFrame({"shop": range(40), "area": random.integers(900, size=40)}).to_json(),
        "calls.log": "\n".join(f"day {row.day} call from {row.id} took {row.amount}" for row in orders.itertuples()),
        "embeddings.npy": saved(np.save, random.normal(size=(rows - rows * 2 // 3, 4))),
        "crm.db": database({"visits": table[["id"]].sample(frac=0.3, random_state=seed).assign(seen=1)}),
    }
    return with_files(folder, table, files)
