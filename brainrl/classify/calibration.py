"""From Q-values to probabilities. A softmax of Q-values alone is no probability."""

import numpy as np


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def calibrated(q_values: np.ndarray, calibration: np.ndarray) -> np.ndarray:
    """`calibration` is one scale for all Q-values, then an offset for each class."""
    return softmax(q_values * calibration[0] + calibration[1:])


def fit_calibration(q_values: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Maximize the weighted likelihood of patients whom the network has not seen.

    Like Platt, aim a little short of certainty: a few patients who are all told apart prove no more.
    """
    from scipy.optimize import minimize  # Slow to import, and predicting does not need it.

    count = q_values.shape[1]
    doubt = (1 / (np.bincount(classes, minlength=count) + count)).mean() / count
    targets = np.eye(count)[classes] * (1 - count * doubt) + doubt
    shares = weights[classes] / weights[classes].sum()

    def loss_and_gradient(calibration: np.ndarray) -> tuple[float, np.ndarray]:
        probabilities = calibrated(q_values, calibration)
        errors = (probabilities - targets) * shares[:, None]
        loss = -(shares @ (targets * np.log(probabilities + 1e-300)).sum(axis=1))
        return loss, np.append((errors * q_values).sum(), errors.sum(axis=0))

    bounds = [(0.05, None), *[(None, None)] * count]
    return np.asarray(minimize(loss_and_gradient, np.append(1.0, np.zeros(count)), jac=True, bounds=bounds).x)
