"""Agent folders written for MLE-bench: a config.yaml, a Dockerfile and a start.sh."""
