"""A fresh instance of a ready-made task, made on the host from its standard data."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

from proctor.tables.errors import TableError
from proctor.tables.task_tables import is_table, read_whole, write_whole
from proctor.tasks.config import SERIES_COLUMN, TIME_COLUMN, TaskConfig
from proctor.tasks.splits import SplitError, cut_series, new_ids, scorable_future, split_rows, time_ranks
from proctor.tasks.task import ANSWERS, SAMPLE, TEST, TRAIN, Task, TaskData

Tables = dict[str, pl.DataFrame]
"""Tables by file name."""

_OTHER_SHAPE = (TableError, SplitError, pl.exceptions.PolarsError)


def resplit_data(task: Task, data: TaskData) -> None:
    """Splits the task's data again, in place. Data that cannot be split again is left as it is."""
    config, random = task.config, np.random.default_rng(task.seed)
    paths = {TRAIN: data.public / TRAIN, SAMPLE: data.sample, ANSWERS: data.answers}
    if not config.is_forecasting:
        paths[TEST] = data.public / TEST
    others = {path for side in (data.public, data.private) for path in side.iterdir()} - set(paths.values())
    if task.grades_folder or not all(path.is_file() for path in paths.values()):
        return
    fresh: Tables = {}
    with suppress(*_OTHER_SHAPE):
        if not all(_is_unaffected(path, config) for path in others):
            return
        tables = {name: read_whole(path, to_rewrite=True) for name, path in paths.items()}
        if not _ids_agree(tables, config.submission.id):
            return
        if config.is_forecasting:
            fresh = _cut_earlier(tables, config, random)
        else:
            with suppress(*_OTHER_SHAPE):
                fresh = _split_again(tables, config, random)
            fresh = _renumbered(fresh or tables, config, random, is_shuffled=bool(fresh)) or fresh
    for name, table in fresh.items():
        write_whole(table, paths[name])


def _is_unaffected(path: Path, config: TaskConfig) -> bool:
    """Returns whether a further file stays true after a new split, as notes and facts about whole series do."""
    if not (path.is_file() and config.is_forecasting and is_table(path)):
        return path.is_file() and path.suffix.lower() == ".md"
    table = read_whole(path)
    return SERIES_COLUMN in table and TIME_COLUMN not in table and table[SERIES_COLUMN].is_unique().all()


def _ids_agree(tables: Tables, ids: list[str]) -> bool:
    keys = [table.select(ids).sort(ids) for name, table in tables.items() if name != TRAIN]
    is_valid = keys[0].height > 0 and not keys[0].is_duplicated().any()
    return is_valid and all(each.equals(keys[0]) for each in keys)


def _split_again(tables: Tables, config: TaskConfig, random: np.random.Generator) -> Tables:
    ids, targets = config.submission.id, config.answer_columns
    train, test, answers = tables[TRAIN], tables[TEST], tables[ANSWERS]
    # A column on one side alone could not follow its rows to the other.
    is_complete = {*train.columns, *ids} == {*test.columns, *answers.columns}
    if not config.split or not is_complete or set(targets) & {*test.columns}:
        return {}
    if not all(_spelled_alike(train[name], answers[name], config) for name in targets):
        return {}
    is_labelled = pl.all_horizontal(pl.col(targets).is_not_null())
    known = answers.select(*ids, *(name for name in answers.columns if name not in test.columns))
    rows = pl.concat([train.filter(is_labelled), test.join(known, on=ids, maintain_order="left")], how="diagonal")
    unlabelled = train.filter(~is_labelled)
    if (unlabelled.height and config.split.column) or not (_may_renumber(config) or rows.select(ids).is_unique().all()):
        return {}
    first, second = split_rows(
        rows,
        config.split,
        features=[name for name in test.columns if name not in ids],
        targets=targets,
        share=test.height / rows.height,
        random=random,
        earlier=True,
    )
    held = rows[second]
    if _may_renumber(config):  # the two sides may each have counted from 1
        held = held.with_columns(pl.int_range(pl.len()).cast(pl.String).alias(ids[0]))
    metric = config.registered_metric
    needs_all = metric and metric.needs_every_class and len(config.submission.targets) > len(targets)
    if needs_all and held[targets[0]].n_unique() < answers[targets[0]].n_unique():
        return {}
    new_train = rows[first].select(train.columns)
    if unlabelled.height:
        new_train = pl.concat([new_train, unlabelled])
        new_train = new_train[random.permutation(new_train.height)]
    return {
        TRAIN: new_train,
        TEST: held.select(test.columns),
        ANSWERS: held.select(answers.columns),
        SAMPLE: _sample_for(held, tables[SAMPLE], ids),
    }


def _spelled_alike(known: pl.Series, answers: pl.Series, config: TaskConfig) -> bool:
    """Returns whether training labels can serve as answers, which yes and no cannot if the answers are 1 and 0."""
    known = known.drop_nulls()
    if config.submission.labels:
        return known.is_in(config.submission.labels).all()
    metric = config.registered_metric
    if metric and metric.truth == "binary":
        return known.is_in([*answers.unique(), *config.submission.targets]).all()
    if answers.cast(pl.Float64, strict=False).has_nulls():
        return known.is_in(answers.implode()).any()
    numbers = known.cast(pl.Float64, strict=False)
    is_in_range = not (metric and metric.truth == "non_negative" and (numbers < 0).any())
    return numbers.is_finite().fill_null(False).all() and is_in_range


def _may_renumber(config: TaskConfig) -> bool:
    """Returns whether ids carry no meaning: there is one id column, and it holds neither groups nor times."""
    ids = config.submission.id
    return len(ids) == 1 and not (config.split and config.split.column in ids)


def _renumbered(tables: Tables, config: TaskConfig, random: np.random.Generator, *, is_shuffled: bool) -> Tables:
    if not _may_renumber(config):
        return {}
    name, train, test = config.submission.id[0], tables[TRAIN], tables[TEST]
    in_time = bool(config.split and config.split.kind == "time")
    first, second = new_ids(train.height, test.height, random, rising=is_shuffled and not in_time)
    fresh = {
        file: table.with_columns(pl.col(name).replace_strict(test[name], pl.Series(second)))
        for file, table in tables.items()
        if file != TRAIN
    }
    fresh[TRAIN] = train.with_columns(pl.Series(name, first)) if name in train else train
    return {file: table if in_time or name not in table else table.sort(name) for file, table in fresh.items()}


def _cut_earlier(tables: Tables, config: TaskConfig, random: np.random.Generator) -> Tables:
    train, answers, target = tables[TRAIN], tables[ANSWERS], config.answer_columns[0]
    if not (train.height and set(answers.columns) <= set(train.columns)):
        return {}
    rows = pl.concat([train, answers], how="diagonal")
    times = time_ranks(rows[TIME_COLUMN])
    together = bool(times[: train.height].max() < times[train.height :].min())
    steps = answers[SERIES_COLUMN].value_counts(name="steps")
    longest = answers[TIME_COLUMN].n_unique() if together else int(steps["steps"].to_numpy().max())
    own = pl.col(SERIES_COLUMN).replace_strict(steps[SERIES_COLUMN], steps["steps"], default=0)
    metric = config.registered_metric
    season = config.score.season if metric and metric.scaled_by_season else None
    # With a horizon of one or two steps there would be too few instances.
    for earlier in random.permutation(max(longest, 3))[:10] + 1:
        history, future = cut_series(rows, longest if together else own, together=together, earlier=int(earlier))
        future = future.filter(pl.col(SERIES_COLUMN).is_in(steps[SERIES_COLUMN].implode()))
        future = scorable_future(history, future, target, scaled_by_season=season).drop_nulls(answers.columns)
        if future.height >= answers.height / 2:
            sample = _sample_for(future, tables[SAMPLE], config.submission.id)
            return {TRAIN: history, ANSWERS: future.select(answers.columns), SAMPLE: sample}
    return {}


def _sample_for(rows: pl.DataFrame, old: pl.DataFrame, ids: list[str]) -> pl.DataFrame:
    """Returns a sample submission for `rows`, which repeats the old sample's first prediction."""
    return rows.select(ids).join(old.drop(ids).head(1), how="cross", maintain_order="left").select(old.columns)
