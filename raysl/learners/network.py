"""A perceptron with one hidden layer, trained on labels or on another model's outputs."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats, Matrix, is_sparse
from raysl.core.stored import require, require_array, stored
from raysl.jit.compile import kernel
from raysl.jit.probabilities import softmax
from raysl.jit.products import Affine
from raysl.learners.links import sigmoid
from raysl.learners.matrices import as_numbers

Weights = NDArray[np.float32]
BATCH, STEPS = 256, 6_000
EPOCHS, WIDE_EPOCHS = 200, 10  # with more sparse columns than rows, it soon knows every row
CELLS = 2**16  # hidden activations computed at a time, sized to fit the CPU cache


@kernel(unroll=True)
def _sparse_step(
    starts: Any, rows: Any, values: Any, back: Any, weight: Any, mean: Any, square: Any, rate: Any
) -> None:
    """Adam on the first layer, for just the columns that occur in a CSC batch."""
    gradient = np.empty(back.shape[1], np.float32)
    for column in range(len(weight)):
        if starts[column] == starts[column + 1]:
            continue
        for unit in range(len(gradient)):
            gradient[unit] = 1e-15
        for at in range(starts[column], starts[column + 1]):
            value, row = values[at], back[rows[at]]
            for unit in range(len(gradient)):
                gradient[unit] += value * row[unit]
        w, m, s = weight[column], mean[column], square[column]
        for unit in range(len(gradient)):
            m[unit] += np.float32(0.1) * (gradient[unit] - m[unit])
            s[unit] += np.float32(0.01) * (gradient[unit] * gradient[unit] - s[unit])
            w[unit] -= rate * m[unit] / (np.sqrt(s[unit]) + np.float32(1e-8))


@stored("perceptron")
@dataclass(frozen=True, eq=False)
class Perceptron:
    """Its outputs are class scores, or a value and its spread."""

    first: Weights  # (features, units)
    first_bias: Weights  # (units,)
    second: Weights  # (units, outputs)
    second_bias: Floats  # (outputs,)
    of_classes: bool
    of_tags: bool = False  # whether those classes do not exclude each other

    def _of_sparse(self, X: Matrix) -> Any:
        return np.maximum(X @ self.first + self.first_bias, 0)

    def _outputs(self, X: Matrix) -> Floats:
        X, step = as_numbers(X, len(self.first)), max(1024, CELLS // len(self.second))
        outputs = np.empty((X.shape[0], len(self.second_bias)))
        second = Affine(self.second.T)
        first = self._of_sparse if is_sparse(X) else Affine(self.first.T, self.first_bias, 0.0)
        for start in range(0, len(outputs), step):
            outputs[start : start + step] = second(first(X[start : start + step]))
        outputs += self.second_bias
        return outputs

    def predict(self, X: Matrix) -> Floats:
        if not self.of_classes:
            return self._outputs(X)[:, 0]
        return (sigmoid if self.of_tags else softmax)(self._outputs(X))

    def spread(self, X: Matrix) -> Floats:
        return np.abs(self._outputs(X)[:, 1])

    def check(self) -> None:
        require_array(self.first, "the first layer", np.float32, (None, None))
        require_array(self.first_bias, "its bias", np.float32, self.first.shape[1:])
        require_array(self.second, "the second layer", np.float32, (self.first.shape[1], None))
        require_array(self.second_bias, "its bias", np.float64, self.second.shape[1:])
        require(self.of_classes or self.second.shape[1] == 2, "a value and a spread")


def train_network(
    X: Matrix,
    targets: Floats,
    of_classes: bool,
    rng: np.random.Generator,
    units: int = 256,
    of_tags: bool = False,
) -> Perceptron:
    """Fit ``targets``, (rows, classes) or (rows, 2), by Adam with a decaying learning rate.

    scikit-learn's perceptrons cannot learn from probabilities.
    """
    center, unit = (0.0, 1.0) if of_classes else (targets.mean(axis=0), targets[:, 0].std() or 1.0)
    wanted, (count, width) = ((targets - center) / unit).astype(np.float32), X.shape
    X = X.astype(np.float32)
    length = (
        float(np.sqrt(np.square((X.data if is_sparse(X) else X).clip(-10, 10)).sum() / count))
        or 1.0
    )
    shapes = (width, units), (units,), (units, wanted.shape[1]), wanted.shape[1:]
    scales = 1 / length, 0.3, units**-0.5, 0
    weights = [
        (scale * rng.normal(size=shape)).astype(np.float32)
        for shape, scale in zip(shapes, scales, strict=True)
    ]
    means, squares = ([np.zeros_like(weight) for weight in weights] for _ in range(2))
    rates = min(1.0, 4 / length) * 1e-2, 1e-2, 1e-2, 1e-2
    epochs = WIDE_EPOCHS if is_sparse(X) and width > count else EPOCHS
    steps = min(STEPS, epochs * count // BATCH + 100)
    for step in range(1, steps + 1):
        rows = rng.integers(count, size=BATCH)
        batch = X[rows]
        hidden = np.maximum(batch @ weights[0] + weights[1], 0)
        outputs = hidden @ weights[2] + weights[3]
        if of_tags:
            outputs = sigmoid(outputs.clip(-30, 30))
        elif of_classes:
            outputs = np.exp(outputs - outputs.max(axis=1, keepdims=True))
            outputs /= outputs.sum(axis=1, keepdims=True)
        errors = (outputs - wanted[rows]) / BATCH
        back = (errors @ weights[2].T) * (hidden > 0)
        gradients = [back.sum(axis=0), hidden.T @ errors, errors.sum(axis=0)]
        schedule = (1 - step / (steps + 1)) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        layers = list(zip(weights, means, squares, rates, strict=True))
        if is_sparse(X):
            csc, (weight, mean, square, rate) = batch.tocsc(), layers.pop(0)
            size = np.float32(rate * schedule)
            _sparse_step(csc.indptr, csc.indices, csc.data, back, weight, mean, square, size)
        else:
            gradients.insert(0, batch.T @ back)
        for gradient, (weight, mean, square, rate) in zip(gradients, layers, strict=True):
            gradient += np.float32(1e-15)  # or the means would decay into slow, subnormal numbers
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            weight -= np.float32(rate * schedule) * mean / (np.sqrt(square) + np.float32(1e-8))
    second = (weights[2] * unit).astype(np.float32)
    return Perceptron(
        weights[0],
        weights[1],
        second,
        weights[3].astype(np.float64) * unit + center,
        of_classes,
        of_tags,
    )


@dataclass(frozen=True)
class NetworkLearner:
    """A small perceptron on few rows, fitted by scikit-learn's L-BFGS. It ignores weights."""

    units: int = 32
    penalty: float = 1.0
    steps: int = 100

    def fit(
        self,
        X: Matrix,
        y: NDArray[Any],
        *,
        n_classes: int,
        seed: int,
        weights: Floats | None = None,
        previous: Any = None,
    ) -> Perceptron:
        from sklearn.neural_network import MLPClassifier, MLPRegressor

        center, unit = (0, 1) if n_classes else (y.mean(), y.std() or 1.0)
        model = (MLPClassifier if n_classes else MLPRegressor)(
            hidden_layer_sizes=(self.units,),
            solver="lbfgs",
            alpha=self.penalty,
            max_iter=self.steps,
            random_state=seed,
        )
        with warnings.catch_warnings(action="ignore"):  # it is stopped early on purpose
            model.fit(X.astype(np.float64), y if n_classes else (y - center) / unit)
        (first, last), (first_bias, last_bias) = model.coefs_, model.intercepts_
        second = np.zeros((self.units, n_classes or 2), np.float32)
        bias, outputs = np.zeros(second.shape[1]), np.zeros(1, np.int64)
        if n_classes:  # of two classes only the second has a score, and unseen ones have no chance
            bias[np.setdiff1d(range(n_classes), y)] = -50
            outputs = model.classes_[-last.shape[1] :]
        second[:, outputs], bias[outputs] = last * unit, last_bias * unit + center
        return Perceptron(first.astype("f4"), first_bias.astype("f4"), second, bias, n_classes > 0)
