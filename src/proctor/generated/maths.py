"""Functions that give the same bits on every machine and with every numpy.

numpy's own `exp`, `log` and `sin` vary with the processor, its products with the BLAS library, and its sums with its
version. These use only what IEEE 754 fixes (+, -, *, / and sqrt), in a fixed order. They are right to about 1e-12.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from proctor.metrics.inputs import Array

_LN2 = 0.6931471805599453
_EXP = [1 / math.factorial(n) for n in range(11)]
_ATANH = [2 / (2 * n + 1) for n in range(8)]
_SIN = [(-1) ** n / math.factorial(2 * n + 1) for n in range(9)]


def exp(x: ArrayLike) -> Array:
    """Returns e to the power of `x`, which is first clipped to ±700."""
    x = np.minimum(np.maximum(_floats(x), -700.0), 700.0)
    twos = np.rint(x / _LN2)
    return _floats(np.ldexp(polynomial(x - twos * _LN2, _EXP), twos.astype(np.int32)))


def log(x: ArrayLike) -> Array:
    """Returns the natural logarithm. Raises ValueError for a number that is not positive."""
    x = _floats(x)
    if (x <= 0).any():
        raise ValueError("log takes only positive numbers")
    mantissa, twos = np.frexp(x)
    is_low = mantissa < math.sqrt(0.5)
    mantissa = mantissa * (1.0 + is_low)
    ratio = (mantissa - 1) / (mantissa + 1)
    return _floats(ratio * polynomial(ratio * ratio, _ATANH) + (twos - is_low) * _LN2)


def sin(x: ArrayLike) -> Array:
    """Returns the sine of an angle in radians."""
    halves = _floats(x) / math.pi
    nearest = np.rint(halves)
    angle = (halves - nearest) * math.pi
    return _floats(angle * polynomial(angle * angle, _SIN) * (1 - 2 * (nearest.astype(np.int64) & 1)))


def cos(x: ArrayLike) -> Array:
    """Returns the cosine of an angle in radians."""
    return sin(_floats(x) + math.pi / 2)


def power(x: ArrayLike, exponent: ArrayLike) -> Array:
    """Returns positive numbers raised to any power."""
    return exp(log(x) * _floats(exponent))


def sigmoid(x: ArrayLike) -> Array:
    """Returns the probability that has these log odds."""
    return _floats(1 / (1 + exp(-_floats(x))))


def logit(probability: ArrayLike) -> Array:
    """Returns the log odds of a probability."""
    probability = _floats(probability)
    return log(probability / (1 - probability))


def tanh(x: ArrayLike) -> Array:
    """Returns the hyperbolic tangent."""
    return _floats(2 * sigmoid(2 * _floats(x)) - 1)


def softplus(x: ArrayLike) -> Array:
    """Returns log(1 + exp(x)), a smooth form of max(x, 0)."""
    x = _floats(x)
    return _floats(np.maximum(x, 0) + log(1 + exp(-np.abs(x))))


def polynomial(x: ArrayLike, coefficients: Sequence[float]) -> Array:
    """Returns the value of a polynomial whose coefficients begin with the constant."""
    x = _floats(x)
    value = np.full(x.shape, float(coefficients[-1]))
    for coefficient in coefficients[-2::-1]:
        value *= x
        value += coefficient
    return value


def total(x: ArrayLike, axis: int | None = None) -> Array:
    """Returns the sum along an axis, or of everything. Whole numbers and booleans can use numpy's `sum`."""
    x = _floats(x)
    return _floats(np.take(np.cumsum(x, axis), -1, axis) if x.size else np.sum(x, axis))


def mean(x: ArrayLike, axis: int | None = None) -> Array:
    """Returns the mean along an axis, or of everything."""
    return total(x, axis) / (np.size(x) if axis is None else np.shape(x)[axis])


def std(x: ArrayLike, axis: int | None = None) -> Array:
    """Returns the standard deviation along an axis, or of everything."""
    centred = _centred(x, axis)
    return _floats(np.sqrt(mean(centred * centred, axis)))


def standardised(x: ArrayLike, axis: int | None = None) -> Array:
    """Returns `x` with a mean of 0 and a standard deviation of 1; or zeros, if it is constant."""
    spread = std(x, axis) if axis is None else np.expand_dims(std(x, axis), axis)
    return _floats(_centred(x, axis) / np.where(spread > 1e-12, spread, np.inf))


def dot(a: ArrayLike, b: ArrayLike) -> Array:
    """Returns `a @ b`, where `b` is a vector or a matrix."""
    a, b = _floats(a), _floats(b)
    if a.shape[-1] != len(b):
        raise ValueError(f"arrays of the shapes {a.shape} and {b.shape} have no product")
    result = np.zeros(a.shape[:-1] + b.shape[1:])
    if len(b) > result.size:  # few long sums, which a loop over their terms would make slow
        return total(a * b, -1) if b.ndim == 1 else np.stack([total(a * column, -1) for column in b.T], axis=-1)
    for index, row in enumerate(b):
        result += np.multiply.outer(a[..., index], row)
    return result


def solve(a: ArrayLike, b: ArrayLike) -> Array:
    """Returns the x for which `a @ x` is `b`, for a small square matrix `a` that has an inverse."""
    rows = np.column_stack([_floats(a), _floats(b)])
    for index in range(len(rows)):
        pivot = index + int(np.argmax(np.abs(rows[index:, index])))
        rows[[index, pivot]] = rows[[pivot, index]]
        own = rows[index] / rows[index, index]
        rows -= np.multiply.outer(rows[:, index], own)
        rows[index] = own
    return rows[:, len(rows) :].reshape(np.shape(b))


def least_squares(x: ArrayLike, y: ArrayLike, ridge: float = 1e-8) -> Array:
    """Returns the weights of the columns of `x` that best give `y`, with a penalty of `ridge` on their squares."""
    x = _floats(x)
    return solve(dot(x.T, x) + ridge * np.eye(x.shape[1]), dot(x.T, y))


def _centred(x: ArrayLike, axis: int | None) -> Array:
    return _floats(x) - (mean(x) if axis is None else np.expand_dims(mean(x, axis), axis))


def _floats(x: ArrayLike) -> Array:
    return np.asarray(x, dtype=np.float64)
