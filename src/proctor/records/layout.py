"""The names of the files and folders that are stored with an attempt."""

SUBMISSION = "submission/submission.csv"
CODE = "code"
CONSOLE_LOG = "logs/console.log"
FOLDERS = ("submission", CODE, "logs")
SNAPSHOTS = "snapshots"
