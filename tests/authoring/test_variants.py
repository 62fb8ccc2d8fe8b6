"""`task derive`: what each change does to the data, and what a variant takes from its parent."""

import json
import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest

import proctor
from proctor.authoring.derive import derive_task
from proctor.sandbox.registry import choose_sandbox
from support import commands
from support.datasets import examples, panel, split, with_top_keys, write_examples, write_panel
from support.programs import write_files
from support.tasks import HAND_IN_SAMPLE

FEATURES = ["a", "b", "colour"]
TRAIN, TEST = split(examples(rows=3000))


@pytest.fixture
def parent(tmp_path):
    files = {"leaderboard.csv": "score\n0.9\n0.1", "description.md": "Is the whale a beluga?"}
    return write_examples(tmp_path / "whales", TRAIN, TEST, files=files, extra="[anchors]\ntrivial = 0.51")


def derived(parent, *changes):
    return derive_task(proctor.load_task(parent), changes, choose_sandbox())


def table(task, name="train.csv", **options):
    return pd.read_csv(proctor.prepare(task) / name, **options)


def runs_of(mask):
    edges = np.flatnonzero(np.diff(np.concatenate([[0], mask, [0]])))
    return edges[1::2] - edges[::2]


@pytest.mark.parametrize("pattern", ["random", "blocks", "sensor", "value"])
def test_missing_values(parent, pattern):
    variant = derived(parent, {"kind": "missing", "share": 0.2, "pattern": pattern, "length": 10})
    train, gone = table(variant), table(variant)[FEATURES].isna()
    assert (gone.mean(axis=None), table(variant, "test.csv")[FEATURES].isna().mean(axis=None)) == pytest.approx(
        (0.2, 0.2), abs=0.05
    )
    pd.testing.assert_frame_equal(train.fillna(TRAIN), TRAIN)
    assert train[["id", "y"]].notna().all(axis=None)
    if pattern == "value":
        assert TRAIN["a"][gone["a"]].mean() > 0.8
    elif pattern == "sensor":
        assert sorted(len(runs_of(gone[name])) for name in FEATURES) == [0, 1, 1]
    else:
        assert np.median(runs_of(gone["a"])) == {"random": 1, "blocks": 10}[pattern]


def test_blocks_and_failures_run_along_the_steps_of_a_series_in_a_row(tmp_path):
    steps = pd.DataFrame(
        np.random.default_rng(0).random((300, 80)), columns=[f"{c}_{n}" for c in "xz" for n in range(40)]
    )
    wide = with_top_keys(
        write_examples(tmp_path / "wide", *split(examples(rows=300)[["id", "y"]].join(steps))), 'modality = "series"'
    )
    gone = table(derived(wide, {"kind": "missing", "share": 0.1, "pattern": "sensor"})).filter(like="x_").isna()
    assert gone.sum(axis=1).value_counts().to_dict() == {0: 160, 20: 40}
    assert gone.iloc[:, :20].sum(axis=None) == 0


def test_label_noise_changes_just_that_share_and_no_answer(parent):
    variant = derived(parent, {"kind": "label_noise", "share": 0.25})
    assert (table(variant)["y"] != TRAIN["y"]).sum() == 500
    assert proctor.grade(variant, parent / "private/answers.csv").score == 1


def test_few_labels_keep_the_classes_shares_and_the_other_rows(parent):
    variant = derived(parent, {"kind": "few_labels", "count": 50})
    train, rest = table(variant), table(variant, "unlabelled.csv")
    assert (len(train), "y" in rest, sorted([*train["id"], *rest["id"]])) == (50, False, list(TRAIN["id"]))
    assert train["y"].mean() == pytest.approx(TRAIN["y"].mean(), abs=0.02)


def test_dirty_records(parent):
    variant = derived(parent, {"kind": "dirty", "share": 0.1})
    train = table(variant, dtype=str, na_filter=False)
    assert train.duplicated().sum() == pytest.approx(200, abs=45)
    changed = train.drop_duplicates(ignore_index=True) != pd.read_csv(parent / "public/train.csv", dtype=str)
    assert changed.mean().to_dict() == pytest.approx({"id": 0, "y": 0, **dict.fromkeys(FEATURES, 0.1)}, abs=0.025)
    assert {"-999", "N/A"} < set(train["a"])
    assert {"RED", " red "} < set(train["colour"])
    assert table(variant, "test.csv")["id"].is_unique


def test_sources_join_back_into_the_parents_table(parent):
    variant = derived(parent, {"kind": "sources", "count": 3})
    public = proctor.prepare(variant)
    joined = table(variant).merge(pd.read_csv(public / "source_1.tsv", sep="\t"))
    joined = joined.merge(pd.read_json(public / "source_2.jsonl", lines=True, precise_float=True))
    joined = joined.merge(pd.DataFrame(pl.read_parquet(public / "source_3.parquet").to_dict(as_series=False)))
    assert list(table(variant)) == ["id", "y"]
    pd.testing.assert_frame_equal(joined[TRAIN.columns], TRAIN)


def test_obfuscation_leaves_no_word_in_the_sandbox_and_keeps_anchors_and_medals(parent, home):
    write_files(parent, {"public/whale_songs.csv": "id,pitch\n1,2\n2,3\n", "public/README.md": "Belugas."})
    variant = derived(parent, {"kind": "sources", "count": 1}, {"kind": "obfuscate"})
    search = f"{HAND_IN_SAMPLE}; env; find /home; cat /home/instructions.txt; head -c 600 /home/data/*"
    (attempt,) = proctor.run(variant, command=search).attempts
    seen = (attempt.path / "logs/console.log").read_text().lower()
    assert [word for word in ("whale", "beluga", "colour", "pitch", "a toy") if word in seen] == []
    assert "table_1.csv" in seen
    assert attempt.score == proctor.grade(parent, parent / "public/sample_submission.csv").score
    assert (variant.anchors.trivial, attempt.leaderboard) == (0.51, "published")


def test_obfuscation_reaches_into_folders_and_their_tables_still_join(parent):
    files = {"more/songs.csv": "id,colour\n1,red\n", "more/README.md": "Belugas.", "more/1.csv": "1.5,2\n3,4\n"}
    write_files(parent / "public", files | {".git/COMMIT_EDITMSG": "Add belugas"})
    variant = derived(parent, {"kind": "obfuscate"})
    public = proctor.prepare(variant)
    assert sorted(path.name for path in public.glob("*/*")) == ["1.csv", "songs.csv"]
    assert list(table(variant, "more/songs.csv")) == ["id", table(variant).columns[3]]
    assert (public / "more/1.csv").read_text() == files["more/1.csv"]


def test_variants_compose_and_hold_only_the_difference(parent, home, tmp_path):
    first = commands.proctor(
        "task", "derive", parent, "--missing", "0.1", "--label-noise", "0.1", "--no-measure", "--json"
    ).json
    second = commands.proctor("task", "derive", first["path"], "--few-labels", "200", "--out", "few", "--json").json
    assert (first["id"], second["parent"]) == ("whales-noisy-missing", "whales-noisy-missing")
    assert [path.name for path in (tmp_path / first["id"]).iterdir()] == ["task.toml"]
    assert 0.5 < second["anchors"]["trivial"] < second["anchors"]["baseline"]
    (tmp_path / "moved").mkdir()
    for name in ("whales", first["id"], "few"):
        shutil.move(tmp_path / name, tmp_path / "moved")
    task = proctor.load_task(tmp_path / "moved/few")
    assert (len(table(task)), table(task)["a"].isna().any(), task.leaderboard) == (200, True, None)
    description = (proctor.prepare(task) / "description.md").read_text()
    assert description.index("beluga") < description.index("another row's label") < description.index("Only 200")
    assert commands.proctor("task", "check", task.folder).status == 0


@pytest.mark.parametrize(
    "change",
    [{"kind": "dirty", "share": 0.2}, {"kind": "missing", "share": 0.3}, {"kind": "sources"}, {"kind": "obfuscate"}],
)
def test_a_forecast_keeps_the_scale_of_its_mase(tmp_path, change):
    parent = write_panel(tmp_path / "series", *panel())
    sample = parent / "public/sample_submission.csv"
    assert proctor.grade(derived(parent, change), sample).score == proctor.grade(parent, sample).score


def test_a_variant_may_restate_keys_and_follows_its_parents_data(parent, tmp_path):
    keys = 'schema = 1\nid = "f1"\nversion = 1\nparent = "whales"\n[score]\nmetric = "macro_f1"'
    variant = write_files(tmp_path / "f1", {"task.toml": keys})
    assert json.loads((proctor.prepare(variant) / "task.json").read_text())["metric"] == "macro_f1"
    assert proctor.load_task(variant).anchors.trivial is None
    (parent / "public/train.csv").write_text("id,y\n1,0\n")
    assert len(table(variant)) == 1


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "Name a change"),
        (["--missing", "20"], "a share between 0 and 1"),
        (["--missing", "0.1", "--pattern", "often"], "'random', 'blocks', 'sensor' or 'value'"),
        (["--dirty", "0.1", "--column", "color"], "Did you mean 'colour'?"),
        (["--dirty", "0.1", "--file", "../private/answers.csv"], "inside the folder"),
        (["--few-labels", "5000"], "has only 2,000 rows"),
        (["--sources", "4"], "only 3 features"),
        (["--obfuscate", "--out", "whales"], "another id"),
    ],
)
def test_a_change_that_cannot_be_made_is_named_and_leaves_no_folder(parent, tmp_path, arguments, said):
    done = commands.proctor("task", "derive", parent, *arguments)
    assert (done.status, said in done.err) == (2, True), done.err
    assert [path.parent.name for path in tmp_path.glob("*/task.toml")] == ["whales"]


@pytest.mark.parametrize(("name", "said"), [("loop", "its own ancestor"), ("nobody", "neither in the catalogue")])
def test_a_parent_that_cannot_be(tmp_path, name, said):
    write_files(tmp_path / "loop", {"task.toml": f'schema = 1\nid = "loop"\nversion = 1\nparent = "{name}"'})
    with pytest.raises(proctor.ProctorError, match=said):
        proctor.load_task(tmp_path / "loop")


def test_later_changes_reach_what_earlier_ones_have_moved(parent):
    changes = [{"kind": "dirty", "share": 0.1}, {"kind": "few_labels", "count": 100}, {"kind": "sources", "count": 2}]
    variant = derived(parent, *changes, {"kind": "missing", "share": 0.3})
    assert table(variant, "source_1.tsv", sep="\t").iloc[:, 1].isna().mean() == pytest.approx(0.32, abs=0.05)


def test_other_encodings_headers_and_lists_survive(parent):
    for name in ("public/train.csv", "private/answers.csv"):
        text = (parent / name).read_text().replace("id,", "ID,").replace(",y\n", ",Y\n").replace(",1\n", ",très\n")
        (parent / name).write_text(text, encoding="cp1252")
    pl.DataFrame({"id": [1], "vector": [[0.5, 1.5]]}).write_parquet(parent / "public/embeddings.parquet")
    variant = derived(parent, {"kind": "missing", "share": 0.1}, {"kind": "obfuscate"})
    public = proctor.prepare(variant)
    assert set(table(variant)[variant.config.submission.targets[0]]) == {"0", "très"}
    assert pl.read_parquet(public / "table_1.parquet").row(0) == (1, [0.5, 1.5])
    assert proctor.grade(variant, public / "sample_submission.csv").status == "scored"


@pytest.mark.parametrize("kind", ["table", "series"])
def test_automl_copes_with_every_change_at_once(parent, tmp_path, home, kind):
    changes = [{"kind": "missing", "share": 0.05}, {"kind": "dirty", "share": 0.05}, {"kind": "sources"}]
    source = parent if kind == "table" else write_panel(tmp_path / "series", *panel())
    (attempt,) = proctor.run(derived(source, *changes, {"kind": "obfuscate"}), agent="automl").attempts
    assert attempt.score > 0.7 if kind == "table" else attempt.score < 1.5
