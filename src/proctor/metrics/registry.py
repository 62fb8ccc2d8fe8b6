"""The registry of metrics. A built-in metric is any `Metric` in the modules below, under its variable's name."""

from proctor.core.registry import Registry
from proctor.metrics import classification, regression, survival
from proctor.metrics.metric import Metric

BUILTIN_METRICS = {
    name: value
    for module in (regression, classification, survival)
    for name, value in vars(module).items()
    if isinstance(value, Metric)
}
"""Code that reads a stored run looks here, so that its result does not depend on what is installed."""

METRICS = Registry[Metric]("metric", "proctor.metrics", BUILTIN_METRICS)
