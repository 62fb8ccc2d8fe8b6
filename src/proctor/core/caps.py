"""The fixed limits that can change a score. The code that enforces one and the agent's instructions both read it here.

Limits that a task or a run sets are in `sandbox/limits.py` and `tasks/programs.py`.
"""

MAX_SIZE, MAX_FILES = 100 * 2**20, 10_000
"""The bytes and files kept of each of an agent's ungraded folders, of result files, and of files beside a table."""

MAX_PROGRAM_SIZE, MAX_PROGRAM_FILES = 500 * 2**20, 30_000
"""What a program may hold, with folders and links counted as files. A copy must fit on its sandbox's disk."""

MAX_DEPTH, MAX_PATH = 64, 1024
"""How deep folders may be nested, and the bytes of a path."""

LEAST_FILE_SIZE = 4096
"""What any file or folder counts as on an attempt's disk."""

SUBMISSION_SPARE_SIZE, SUBMISSION_TIMES_SAMPLE = 2**20, 32
"""A submission may be SPARE_SIZE + TIMES_SAMPLE * the sample's size: room for full-precision numbers in UTF-16."""

TABLE_SPARE_ROWS, TABLE_TIMES_ROWS = 10_000, 2
"""A submitted table may have SPARE_ROWS + TIMES_ROWS * the sample's rows."""

MAX_EVENT_ROWS = 10**7
"""The rows of a table that may give any number of them for an id."""

FILE_READING_TIME, FILE_GRADING_TIME = 600.0, 3600.0
"""The seconds in which a submitted file that is no table must load, and in which its grader must score it."""

CHECK_TIME, CHECK_MEMORY = 120.0, 4 * 2**30
"""The seconds and bytes of memory that a code check may use."""

MAX_RESEARCH_CALLS = 200
"""How often one attempt may call each research tool."""

MAX_PROXY_REQUESTS = 20_000
"""The most requests that one attempt may send through the proxy. Later ones are refused, as none goes unrecorded."""
