"""What a task's own code raises to tell the harness whose fault a failure is."""


class InvalidSubmission(Exception):
    """Raised by `grade.py` for a submission that it cannot score; the message says why.

    Any other exception counts as a fault of the grader, not of the agent.
    """
