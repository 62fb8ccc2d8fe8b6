"""A made-up paper, the answer that a faithful model would give for it, and PDFs written byte by byte."""

import copy
import json

from proctor.contrib.papers.grounding import card_from

TITLE = "DriftLens: Forecasting Load Under Slow Drift"

PAPER = f"""\
# {TITLE}

Author Öne1, Author Two2

arXiv:2503.01234v2 [cs.LG] 14 Apr 2025

Forecasters of electric load decay as demand drifts. We propose DriftLens, which applies lens reweighting to
past errors. Our code is at https://github.com/example-lab/drift_lens.

We compare with Ridge and SeasonalNaive on GridLoad (https://data.example.org/gridload), which is public, and on
PlantLog, which is proprietary. We report MAE and Skill Score.

| Table 1 | GridLoad MAE | GridLoad Skill Score | PlantLog MAE |
|---|---|---|---|
| SeasonalNaive | 12.50 | 0.00 | 1,204.5 |
| Ridge | 10.25 | 0.18 | 990.0 |
| DriftLens | 8.75 | 0.30 | 871.5 |

Each run takes two days on 4 NVIDIA A100 GPUs.
"""

ANSWER = {
    "title": TITLE,
    "authors": ["Author Öne", "Author Two"],
    "date": {"value": "2025-04-14", "quote": "14 Apr 2025"},
    "arxiv": "2503.01234v2",
    "doi": None,
    "links": [],
    "topic": "Forecast electric load as demand drifts",
    "problem": "Forecasters of load decay as demand drifts. DriftLens fixes that. Refitting is costly.",
    "has_experiments": True,
    "method": {
        "name": "DriftLens",
        "summary": "DriftLens weighs past errors by their age.",
        "idea": "Weigh past errors by their age. That is DriftLens.",
        "terms": ["lens reweighting", "Ridge"],
    },
    "baselines": ["Ridge", "SeasonalNaive"],
    "data_sets": [
        {"name": "GridLoad", "public": True, "links": ["https://data.example.org/gridload"]},
        {"name": "PlantLog", "public": False, "links": []},
    ],
    "metrics": [{"name": "MAE", "direction": "lower"}, {"name": "Skill Score", "direction": "higher"}],
    "results": [
        {"data_set": "GridLoad", "metric": "Skill Score", "baselines": {"Ridge": 0.18}, "method": 0.3},
        {
            "table": "Table 1",
            "data_set": "GridLoad",
            "metric": "MAE",
            "primary": True,
            "baselines": {"SeasonalNaive": 12.5, "Ridge": 10.25},
            "method": 8.75,
        },
        {"data_set": "PlantLog", "metric": "MAE", "baselines": {"SeasonalNaive": 1204.5}, "method": 871.5},
    ],
    "compute": {
        "gpus": 4,
        "gpu": "NVIDIA A100",
        "gpu_memory_gb": None,
        "time": 2,
        "unit": "days",
        "quotes": ["Each run takes two days on 4 NVIDIA A100 GPUs."],
    },
    "code_links": ["https://github.com/example-lab/drift_lens"],
}


def answer(**changes):
    return json.dumps(ANSWER | changes)


def card(text=PAPER, **changes):
    return card_from([copy.deepcopy(ANSWER) | changes], text, "fallback")


def pdf_bytes(pages, link=None):
    """Each page is its text, or None for one that holds only an image. `link` is an annotation of every page."""
    image = b"<< /Subtype /Image /Width 1 /Height 1 /ColorSpace /DeviceGray /BitsPerComponent 8 /Length 1 >>"
    kids = " ".join(f"{5 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>".encode(),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
        image + b"\nstream\n\x80\nendstream",
    ]
    links = f"/Annots [<< /Subtype /Link /Rect [0 0 9 9] /A << /S /URI /URI ({link}) >> >>]" if link else ""
    for text in pages:
        lines = (line.replace("(", r"\(").replace(")", r"\)") for line in (text or "").splitlines())
        drawn = "BT /F1 9 Tf 12 TL 40 750 Td " + " ".join(f"({line}) Tj T*" for line in lines) + " ET"
        content = (drawn if text else "q 612 0 0 792 0 0 cm /I1 Do Q").encode("cp1252")
        resources = "/Resources << /Font << /F1 3 0 R >> /XObject << /I1 4 0 R >> >>"
        page = f"/Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] {resources} /Contents {len(objects) + 2} 0 R {links}"
        objects += [f"<< {page} >>".encode(), b"<< /Length %d >>\nstream\n%s\nendstream" % (len(content), content)]
    data, table = b"%PDF-1.4\n", b""
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    size = len(objects) + 1
    trailer = b"trailer\n<< /Size %d /Root 1 0 R >>\nstartxref\n%d\n%%%%EOF\n" % (size, len(data))
    return data + b"xref\n0 %d\n0000000000 65535 f \n" % size + table + trailer
