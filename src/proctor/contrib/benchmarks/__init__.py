"""Tasks of other benchmarks, registered from the user's own checkout. A benchmark's code runs only in a sandbox.

mle_bench/, timeseriesgym/, researchgym/   all that is particular to one benchmark; start at its source.py
common/         what every benchmark needs: its base class, registration, data folders, and running its code
competitions/   what benchmarks of Kaggle competitions share: their checkout's layout, downloads, and preparation
grading/        grading a table with a benchmark's grader
parity/         `proctor upstream parity`
"""
