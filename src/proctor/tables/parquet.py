"""A script that turns Parquet on standard input into CSV on standard output, within a size limit.

Exit status 2 means that the table is too large.
"""

import io
import resource
import sys

import polars as pl

_BATCH = 10_000


def main(max_size: int) -> int:
    if sys.platform == "linux":
        memory = 2**31 + 2**26 * pl.thread_pool_size() + 8 * max_size
        if (ceiling := resource.getrlimit(resource.RLIMIT_DATA)[1]) != resource.RLIM_INFINITY:
            memory = min(memory, ceiling)
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    table = pl.scan_parquet(io.BytesIO(sys.stdin.buffer.read()))
    if table.select(pl.len()).collect().item() * len(table.collect_schema()) > max_size:
        return 2
    # Widened first, so that the digits written are those of the stored value.
    frame = table.with_columns(pl.col(pl.Float32).cast(pl.Float64)).collect()
    written = 0
    for start in range(0, max(frame.height, 1), _BATCH):
        text = frame.slice(start, _BATCH).write_csv(include_header=start == 0).encode()
        written += len(text)
        if written > max_size:
            return 2
        sys.stdout.buffer.write(text)
    return 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
