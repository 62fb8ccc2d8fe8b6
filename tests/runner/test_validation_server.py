"""The validator, as an agent in a real sandbox meets it."""

import json

import pytest

import proctor
from support.tasks import ANSWERS, HAND_IN_SAMPLE, hand_in, write_task

pytestmark = pytest.mark.usefixtures("home")

POST = "curl -s -w ' %{http_code}\\n' localhost:5000/validate"


def output(task, script):
    (attempt,) = proctor.run(task, command=script, time=60).attempts
    return (attempt.path / "logs/console.log").read_text().splitlines()


def test_the_script_tells_valid_from_invalid_and_no_more(task):
    check = "/home/validate_submission.sh; echo $?"
    lines = output(
        task, "; ".join([check, HAND_IN_SAMPLE, check, hand_in(ANSWERS), check, hand_in("id,y\n1,1"), check])
    )
    assert lines[:6] == ["There is no file /home/submission/submission.csv.", "1"] + 2 * [
        '{"result": "Submission is valid."}',
        "0",
    ]
    assert json.loads(lines[6])["result"].startswith("Submission invalid! 3 missing ids: '2', '3', '4'.")
    assert lines[7] == "1"


def test_wrong_requests_get_an_answer_and_the_server_goes_on(task):
    script = f"""
        {POST} -d nothing
        {POST} -F other=@/home/data/sample_submission.csv
        head -c 20M /dev/zero > big; {POST} -F file=@big
        python -c "import socket; socket.create_connection(('localhost', 5000)).sendall(b'\\xff junk\\r\\n\\r\\n')"
        {POST} -F file=@/home/data/sample_submission.csv
    """
    lines = output(task, script)
    assert [line[-3:] for line in lines] == ["400", "400", "200", "200"]
    assert "curl -F file=@" in lines[0]
    assert "too large" in lines[2]
    assert "Submission is valid." in lines[3]


def test_a_fault_of_the_task_is_not_relayed(tmp_path):
    task = write_task(tmp_path / "t", sample="id,secret-detail\n1,0\n")
    (line,) = output(task, f"{POST} -F file=@/home/data/sample_submission.csv")
    assert line.endswith("500")
    assert "secret-detail" not in line


def test_idle_connections_neither_pile_up_nor_hold_the_attempt(task):
    script = """python -c "
import socket, time
held = [socket.create_connection(('localhost', 5000)) for _ in range(300)]
held[0].sendall(b'POST /validate HTTP/1.1\\r\\nHost: a\\r\\nContent-Type: multipart/form-data; boundary=b\\r\\nContent-Length: 99\\r\\n\\r\\n')
time.sleep(1)
print(held[-1].recv(1))"
"""  # noqa: E501
    assert output(task, script) == ["b''"]
