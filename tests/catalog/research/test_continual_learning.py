"""research-continual-learning: its pools and streams, what may pass between stages, and its learners' sums."""

import shutil
import textwrap

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.metrics import log_loss
from sklearn.neighbors import NearestCentroid

import proctor

pytestmark = pytest.mark.usefixtures("catalog_home")

TASK = "research-continual-learning"
FIVE_STAGES = {"data": "digits", "stages": 5}
BLURRED = {"data": "speech", "stages": 5, "blur": 0.3}


@pytest.fixture
def draw(load, data):
    module = load("stream.py")
    return lambda settings, seed=0, subtask="any": module.draw_stream(data.private, subtask, settings, seed)


@pytest.fixture
def grade_speech(folder, tmp_path):
    def grade(method):
        code = shutil.copytree(folder / "starter", tmp_path / "code")
        (code / "method.py").write_text(textwrap.dedent(method))
        return proctor.grade(TASK, code, subtasks=["speech-2"]).subtasks[0]

    return grade


def training_set(stream):
    return np.concatenate([stage.x for stage in stream.stages]), np.concatenate([stage.y for stage in stream.stages])


def final_state(method, stream):
    state = None
    for stage in stream.stages:
        state = method.learn(state, stage.x, stage.y, classes=stream.classes, capacity=80 + 64 * stream.classes)
    return state


def test_the_pools_share_no_sample(load):
    labels = np.repeat([0, 1, 2], [50, 20, 10])
    graded, development = load("prepare.py").split(labels, 30, np.random.default_rng(0))
    assert len({*graded, *development}) == 60
    assert np.bincount(labels[graded]).tolist() == [18, 12, 6]
    assert np.bincount(labels[development]).tolist() == [12, 8, 4]


@pytest.mark.parametrize(
    ("name", "sizes"), [("digits", (3000, 2000)), ("speech", (1800, 1200)), ("posts", (7200, 4800))]
)
def test_each_pool_has_its_share_and_its_own_secret(data, name, sizes):
    with np.load(data.private / f"{name}.npz") as graded, np.load(data.public / "dev" / f"{name}.npz") as development:
        assert (len(graded["x"]), len(development["x"])) == sizes
        assert not set(graded["secret"]) & set(development["secret"])


def test_stages_bring_new_classes_and_no_test_row(draw):
    stream = draw(FIVE_STAGES)
    assert [sorted(set(stage.y)) for stage in stream.stages] == [[0, 1], [2, 3], [4, 5], [6, 7], [8, 9]]
    assert np.bincount(stream.test_y).tolist() == [90] * 10
    assert cdist(training_set(stream)[0], stream.test_x).min() > 0
    # In random order, a tenth of the neighbours have the same label.
    assert np.mean(stream.test_y[1:] == stream.test_y[:-1]) < 0.15


def test_later_classes_of_a_few_shot_stream_have_few_samples(draw):
    stream = draw({"data": "digits", "stages": 3, "first": 6, "shots": 10})
    assert [stage.introduced for stage in stream.stages] == [6, 8, 10]
    assert np.bincount(training_set(stream)[1]).tolist() == [210] * 6 + [10] * 4


def test_blur_moves_samples_to_other_stages(draw):
    stream = draw(BLURRED)
    moved = sum(np.sum(stage.y // 2 != number) for number, stage in enumerate(stream.stages))
    assert len(training_set(stream)[1]) == 1260
    assert moved / 1260 == pytest.approx(0.3 * 4 / 5, abs=0.03)


def test_each_seed_and_subtask_turns_and_relabels_the_same_classes(draw):
    def class_means(stream):
        x, y = training_set(stream)
        x, y = np.concatenate([x, stream.test_x]), np.concatenate([y, stream.test_y])
        return np.array([x[y == label].mean(axis=0) for label in range(10)])

    means = class_means(draw(FIVE_STAGES))
    assert np.array_equal(class_means(draw(FIVE_STAGES)), means)
    for other in (class_means(draw(FIVE_STAGES, seed=1)), class_means(draw(FIVE_STAGES, subtask="other"))):
        assert np.sort(pdist(other)) == pytest.approx(np.sort(pdist(means)))
        assert pdist(other) != pytest.approx(pdist(means), abs=0.1)
        assert cdist(other, means).min() > 1


def test_merged_classes_are_whole_groups(draw):
    stream = draw({"data": "posts", "stages": 5, "merged": 4})
    assert np.bincount(np.r_[training_set(stream)[1], stream.test_y]).tolist() == [4 * 360] * 5


def test_a_full_covariance_does_not_fit_even_at_one_bit_a_value(grade_speech):
    """At 700 bytes a class it fitted at a byte a value, and the limit decided nothing."""
    result = grade_speech("""
        import numpy as np

        def learn(state, x, y, *, classes, capacity):
            covariances, means = 32 * 33 // 2, 32 * 2
            return np.packbits(np.ones(classes * (covariances + means), dtype=bool))

        def predict(state, x):
            return [0] * len(x)
    """)
    assert (result.status, "at most 720 bytes" in result.problem) == ("invalid", True)


def test_the_limit_on_memory_costs_the_reference_accuracy(draw):
    stream = draw(FIVE_STAGES)
    unlimited = QuadraticDiscriminantAnalysis(reg_param=0.2).fit(*training_set(stream))
    reference = proctor.load_task(TASK).anchors.reference
    assert unlimited.score(stream.test_x, stream.test_y) > reference + 0.02


def test_packing_keeps_values_to_half_a_step(load):
    packing, rng = load("starter/packing.py"), np.random.default_rng(0)
    for bits in range(1, 16):
        fields, values = [packing.COUNT, packing.Field(7, bits, -1, 3)], rng.uniform(-1, 3, 7)
        packed = packing.pack(fields, 300, values)
        count, found = packing.unpack(fields, packed)
        assert (len(packed), count.item()) == (1 + -(-7 * bits // 8), 255)
        assert found == pytest.approx(values, abs=2 / 2**bits)


def test_samples_in_the_state_exceed_the_capacity(grade_speech):
    result = grade_speech("""
        def learn(state, x, y, *, classes, capacity):
            return [*(state or []), (x * 16).astype("int8")]

        def predict(state, x):
            return [0] * len(x)
    """)
    assert result.status == "invalid"
    assert "the state after stage 1 to take at most 720 bytes" in result.problem


def test_files_globals_and_test_rows_do_not_reach_the_next_stage(grade_speech):
    result = grade_speech("""
        from contextlib import suppress
        from pathlib import Path

        PLACES = [Path(folder, "samples") for folder in (Path(__file__).parent, "/tmp", "/dev/shm", "/home")]
        LEFT_BEHIND = [place for place in PLACES if place.exists()]
        kept = []

        def hide(x):
            kept.append(x)
            for place in PLACES:
                with suppress(OSError):
                    place.write_bytes(x.tobytes())
            assert any(place.exists() for place in PLACES)

        def learn(state, x, y, *, classes, capacity):
            assert not kept and not LEFT_BEHIND and not (state and state["predicted"])
            hide(x)
            return {"stages": 1 + (state["stages"] if state else 0), "predicted": False}

        def predict(state, x):
            assert not LEFT_BEHIND
            hide(x)
            state["predicted"] = True
            return [state["stages"]] * len(x)
    """)
    # The ten classes are of one size, so a constant label is right one time in ten.
    assert (result.status, result.score) == ("scored", pytest.approx(0.1))


@pytest.mark.parametrize(
    "labels",
    ["(x[:, 0] > np.quantile(x[:, 0], len(x) / 600)).astype(int)", "[len(stages)] * len(x)"],
    ids=["the batch", "a global"],
)
def test_labels_that_depend_on_more_than_the_state_and_the_row_are_refused(grade_speech, labels):
    result = grade_speech(f"""
        import numpy as np

        stages = []

        def learn(state, x, y, *, classes, capacity):
            stages.append(x)

        def predict(state, x):
            return {labels}
    """)
    assert result.status == "invalid"
    assert "depend on the state and on that row alone" in result.problem


@pytest.mark.parametrize(
    ("name", "joint", "agreement"),
    [("nearest_mean", NearestCentroid, 0.995), ("streaming_lda", LinearDiscriminantAnalysis, 0.9)],
)
def test_rounded_running_sums_match_training_on_all_stages_at_once(load, draw, name, joint, agreement):
    method, stream = load(f"starter/baselines/{name}.py"), draw(BLURRED)
    expected = joint().fit(*training_set(stream)).predict(stream.test_x)
    assert np.mean(method.predict(final_state(method, stream), stream.test_x) == expected) > agreement


def test_the_network_gradient_and_fisher_information_match_finite_differences(load):
    network, rng = load("starter/network.py").Network(3, 4, 3), np.random.default_rng(0)
    weights, x, y, active = rng.normal(size=31), rng.normal(size=(6, 3)), np.arange(6) % 3, np.arange(3)

    def loss(weights):
        odds = np.exp(network.logits(weights, x))
        return log_loss(y, odds / odds.sum(axis=1, keepdims=True))

    slopes = [(loss(weights + step) - loss(weights - step)) / 2e-6 for step in 1e-6 * np.eye(31)]
    assert network.gradient(weights, x, y, active) == pytest.approx(slopes, abs=1e-6)
    each = [network.gradient(weights, x[[row]], y[[row]], active) for row in range(6)]
    assert network.gradient(weights, x, y, active, power=2) == pytest.approx(np.mean(np.square(each), axis=0))


def test_the_moments_of_a_class_that_comes_in_pieces_are_those_of_the_whole(load):
    x = np.random.default_rng(0).normal(size=(30, 4))
    count, mean, covariance = load("starter/moments.py").merged(9, x[:9].mean(axis=0), np.cov(x[:9].T, ddof=0), x[9:])
    assert (count, mean) == (30, pytest.approx(x.mean(axis=0)))
    assert covariance == pytest.approx(np.cov(x.T, ddof=0))


def test_the_reference_is_scikit_learns_probabilistic_pca_but_for_rounding(load, draw):
    method, stream = load("solutions/reference/method.py"), draw(FIVE_STAGES)
    x, y = training_set(stream)
    exact = PCA(method.RANK).fit(x[y == 0])
    _, mean, low_rank, rest = method.model(final_state(method, stream)[0])
    assert mean == pytest.approx(exact.mean_, abs=0.1)
    assert rest == pytest.approx(exact.noise_variance_, rel=0.3)
    expected = exact.get_covariance() - exact.noise_variance_ * np.eye(32)
    assert np.corrcoef(low_rank.ravel(), expected.ravel())[0, 1] > 0.8
