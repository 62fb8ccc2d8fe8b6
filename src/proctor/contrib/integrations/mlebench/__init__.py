"""MLE-bench's formats: its list of submissions, its grading report and its run group."""
