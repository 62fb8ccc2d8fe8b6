"""Starting a run reads a task's data only the first time."""

import pytest

import proctor
from support.tasks import write_task

pytestmark = pytest.mark.usefixtures("home")


def test_a_second_run_reads_none_of_the_data(task, home):
    first = proctor.run(task, command="true")
    (answers,) = home.glob("prepared/toy/*/private/answers.csv")
    answers.write_text("id,y\n9,9\n")  # read again, it would have another hash, and not fit the sample
    second = proctor.run(task, command="true")
    assert (second.plan.tasks[0].data_digest, second.plan.warnings) == (first.plan.tasks[0].data_digest, [])


def test_a_sample_that_does_not_fit_the_answers_is_warned_of_every_time(tmp_path):
    task = write_task(tmp_path / "toy", sample="id,y\n7,0\n")
    for _ in range(2):
        (warning,) = proctor.run(task, command="true").plan.warnings
        assert warning.startswith("No attempt at 'toy' can be scored")


def test_too_little_memory_for_a_sandbox_is_refused(task):
    with pytest.raises(proctor.ProctorError, match="16MB or more"):
        proctor.run(task, command="true", memory="1MB")
