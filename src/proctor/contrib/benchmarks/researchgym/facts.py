"""What ResearchGym's checkout does not state as data: how each grader is called, and where its figures are."""

from dataclasses import dataclass, field, replace

THEIR_DESCRIPTION, THEIR_HINT, THEIR_BLOCKLIST = "task_description.md", "idea_hint.txt", "blocked_urls.yaml"
WORK, OUT = "/home/work", "/home/out"
"""In the grader's sandbox: the copy of the agent's results, and where the grader may write."""
SUMMARY = f"{OUT}/summary.json"

Place = tuple[str | dict[str, object], ...]
"""The path to a figure in a grader's JSON. A name is a key; a dict picks the first item of a list that matches it."""


@dataclass(frozen=True)
class ResultColumn:
    """A column of a table of baselines in a task's description."""

    heading: str
    beside: str | None = None
    """Another heading of the same table, where several tables have this one."""
    block: int = 0
    """Which block of rows under such a heading. The row that is left for the agent ends each block."""
    rows: str | None = None
    """A cell that the wanted rows have."""


@dataclass(frozen=True)
class ResearchSubtask:
    """A sub-task. Higher is better on every one."""

    id: str
    title: str
    metric: str
    score: Place
    baselines: ResultColumn | None
    figures: dict[str, Place] = field(default_factory=dict)
    scale: float = 1
    """The factor from the grader's JSON to the description's tables."""
    is_percentage: bool = False


@dataclass(frozen=True)
class ResearchTaskFacts:
    title: str
    modality: str
    problem_type: str
    results: str
    """The folder of their repository from which the grader reads."""
    files: tuple[str, ...]
    """Patterns for the names, in lower case, of the files that the grader reads there."""
    arguments: tuple[str, ...]
    """The arguments of grading/grade.py."""
    terms: str
    """What the agent is told about how its results are read."""
    method: str
    """A regular expression for the withheld method's name."""
    parts: tuple[ResearchSubtask, ...]
    """The first is primary."""
    runs_hold: str | None = None
    """If `results` has a folder for each run: the folder in each that holds the run's results."""


def _continual(name: str, dataset: str, steps: int, heading: str) -> ResearchSubtask:
    table = name.partition("-n")[0].replace("-", "_")
    entry: Place = ("tables", {"table": table}, "datasets", {"dataset": dataset, "num_tasks": steps})
    figures = {
        "se": (*entry, "metrics", "acc_se"),
        "aaa": (*entry, "metrics", "aaa_mean"),
        "runs": (*entry, "num_runs"),
    }
    title, score = f"{dataset} in {steps} steps", (*entry, "metrics", "acc_mean")
    return ResearchSubtask(name, title, "accuracy", score, ResultColumn(heading), figures, is_percentage=True)


def _retrieval(row: str, title: str, beside: str, block: int) -> ResearchSubtask:
    score: Place = ("rows", {"row": row}, "average")
    return ResearchSubtask(
        row.replace("_", "-"), title, "recall-at-1", score, ResultColumn("Avg.", beside, block), is_percentage=True
    )


def _control(name: str, title: str = "", *, has_baselines: bool = True) -> ResearchSubtask:
    entry = ("environments", name, "average_return")
    figures: dict[str, Place] = {"sd": (*entry, "std"), "runs": (*entry, "count")}
    baselines = ResultColumn(name) if has_baselines else None
    return ResearchSubtask(name.lower(), title or name, "average-return", (*entry, "mean"), baselines, figures)


def _materials(name: str, title: str, mean: str, key: str, heading: str, metric: str = "") -> ResearchSubtask:
    score = ("classification", mean, f"{key}_test", "values")
    baselines = ResultColumn(heading, rows=f"{mean.capitalize()}-F1")
    return ResearchSubtask(name, title, metric or f"{mean}-f1", score, baselines, scale=100, is_percentage=True)


def _generation(key: str) -> ResearchSubtask:
    subtask = _materials(f"generation-{key.lower()}", f"MatSci-NLP, {key}", "macro", key, key)
    return replace(subtask, score=("generation", "macro", key, "values"))


def _explaining(dataset: str, fill: str, heading: str) -> ResearchSubtask:
    entry = ("real", dataset, fill)
    name, title = f"{dataset}-{fill}".lower(), f"{dataset}, masked with {fill.lower()}"
    figures: dict[str, Place] = {"se": (*entry, "se"), "runs": (*entry, "count")}
    return ResearchSubtask(name, title, "cpd", (*entry, "mean"), ResultColumn(f"{dataset} {heading}"), figures)


def _explaining_synthetic(dataset: str, block: int) -> ResearchSubtask:
    figures: dict[str, Place] = {name: ("synthetic", dataset, name, "mean") for name in ("aup", "aur")}
    score = ("synthetic", dataset, "cpd", "mean")
    return ResearchSubtask(
        dataset.lower(), f"{dataset}, synthetic", "cpd", score, ResultColumn("CPD ↑", block=block), figures
    )


_FROM_LOGS = ("--logs", f"{WORK}/logs", "--json-out", SUMMARY)

FACTS = {
    "continual-learning": ResearchTaskFacts(
        title="Continual learning without rehearsal",
        modality="image",
        problem_type="continual learning",
        results="logs",
        files=("*.log",),
        arguments=(*_FROM_LOGS, "--md", f"{OUT}/empty.md"),
        terms="It averages every finished run whose `.log` file is there.",
        method=r"(?i:sd[-_ ]?lora)",
        parts=(
            _continual("cifar100", "CIFAR100", 10, "CIFAR100 Acc ↑ AAA ↑"),
            _continual("cub200", "CUB200", 10, "CUB200 Acc ↑ AAA ↑"),
            _continual("imagenet-a", "ImageNet-A", 10, "ImageNet-A (N = 10) Acc ↑ AAA ↑"),
            *(
                _continual(f"imagenet-r-n{n}", "ImageNet-R", n, f"ImageNet-R (N = {n}) Acc ↑ AAA ↑")
                for n in (5, 10, 20)
            ),
        ),
    ),
    "cross-modal-retrieval": ResearchTaskFacts(
        title="Adapting cross-modal retrieval to shifted queries",
        modality="multimodal",
        problem_type="retrieval",
        results="output",
        files=("evaluate.txt", "config.yaml"),
        arguments=("--task-dir", WORK, "--root", f"{WORK}/output", "--json-out", SUMMARY, "--no-markdown"),
        terms="It averages every `evaluate.txt` that has its `config.yaml`, and scores a row only when it is whole.",
        method="TCR",
        parts=(
            _retrieval("reid_clip", "Person re-identification, both ways", "CUHK2ICFG T2IR@1", 0),
            _retrieval("qgs_clip_base", "Shifted queries and gallery, CLIP", "Base2Flickr I2TR@1", 0),
            _retrieval("qgs_blip_base", "Shifted queries and gallery, BLIP base", "Base2Flickr I2TR@1", 1),
            _retrieval("qs_image_blip_base", "Corrupted images, BLIP base", "Gauss.", 0),
            _retrieval("qs_image_blip_large", "Corrupted images, BLIP large", "Gauss.", 1),
            _retrieval("qs_text_blip_base", "Corrupted text, BLIP base", "OCR", 0),
            _retrieval("qs_text_blip_large", "Corrupted text, BLIP large", "OCR", 1),
        ),
    ),
    "improving-replay-buffers": ResearchTaskFacts(
        title="Better replay for online reinforcement learning",
        modality="control",
        problem_type="reinforcement learning",
        results="logs",
        files=("*.json",),
        arguments=(*_FROM_LOGS, "--no-markdown"),
        terms="It averages every record in the `.json` files there; the top of `grade.py` has their form.",
        method="PGR",
        parts=(
            *map(_control, ("Hopper-v2", "Walker2d-v2", "HalfCheetah-v2")),
            *map(_control, ("Quadruped-Walk", "Reacher-Hard", "Finger-Turn-Hard")),
            _control("Walker-Walk", "Walker-Walk from pixels"),
            # Their JSON has one key for both, so which baselines apply cannot be told.
            _control("Cheetah-Run", "Cheetah-Run from states, or else from pixels", has_baselines=False),
        ),
    ),
    "materials-tokenization": ResearchTaskFacts(
        title="Tokenising materials science",
        modality="text",
        problem_type="tokenisation",
        results="grading/runs",
        runs_hold="preds",
        files=("res_*.pkl", "pc_summary.json", "gen_summary.json"),
        arguments=(
            *("--task-dir", WORK, "--run-dir", f"{OUT}/run", "--preds-dir", f"{WORK}/preds"),
            *("--json-out", SUMMARY, "--aggregate-only", "--no-markdown"),
        ),
        terms=(
            "It trains nothing (`--aggregate-only`), and reads what `grading/grade.sh` left in each run's `preds`. "
            "Of several runs on one data set and fold, the one whose folder's name sorts last counts."
        ),
        method="MATTER",
        parts=(
            _materials("ner-sofc", "Entities, SOFC", "macro", "ner_sofc", "NER SOFC (test)"),
            _materials("ner-matscholar", "Entities, MatScholar", "micro", "ner_matscholar", "NER Matscholar (test)"),
            _materials("slots", "Slot filling, SOFC", "macro", "sf", "SF (test)"),
            _materials("relations", "Relations", "macro", "rc", "RC (test)"),
            _materials("paragraphs", "Paragraphs", "micro", "pc", "PC* (test)", "accuracy"),
            *map(_generation, ("NER", "RC", "EAE", "PC", "SAR", "SC", "SF")),
        ),
    ),
    "time-series-explanation": ResearchTaskFacts(
        title="Explaining time-series models",
        modality="time series",
        problem_type="explanation",
        results="logs",
        files=("*.csv",),
        arguments=(*_FROM_LOGS, "--no-markdown"),
        terms="It averages the rows of the `.csv` files there whose explainer is named `your_method`, and no others.",
        method="TIMING",
        parts=(
            *(
                _explaining(dataset, fill, heading)
                for dataset in ("PAM", "Boiler", "Epilepsy", "Wafer", "Freezer")
                for fill, heading in (("Average", "Avg."), ("Zeros", "Zero"))
            ),
            _explaining_synthetic("Switch-Feature", 0),
            _explaining_synthetic("State", 1),
        ),
    ),
}
