"""Your method."""

from descriptors import Floats, Molecules


def learn_and_predict(kind: str, sample: Molecules, labels: Floats, test: Molecules) -> Floats:
    """Learn a property from the `labels` of `sample`, and return it for each molecule of `test`.

    kind: `orbital`, `energy`, `dipole` or `heat`.
    sample, test: the arrays `sizes`, `elements` and `positions`.
    """
    raise NotImplementedError
