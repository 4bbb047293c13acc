"""CoBCReg (Algorithms 17 and 18) written plainly in NumPy, with ``cdist`` and ``pinv``.

It shares no code with raysl. The benchmark times it, and the tests compare answers with it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist


def kmeans(X, centers, p):
    centers, owners = centers.copy(), None
    for _ in range(30):
        nearest = cdist(X, centers, "minkowski", p=p).argmin(axis=1)
        if owners is not None and (nearest == owners).all():
            break
        owners = nearest
        for j in np.unique(owners):
            centers[j] = X[owners == j].mean(axis=0)
    return centers


@dataclass
class Network:
    centers: np.ndarray
    p: float
    offset: float
    width: float = 2.0

    def refit(self, X, y):
        new = Network(kmeans(X, self.centers, self.p), self.p, self.offset, self.width)
        between = np.sort(cdist(new.centers, new.centers, "minkowski", p=self.p), axis=1)
        new.sigmas = self.width * between[:, 1:3].mean(axis=1) if len(between) > 1 else np.inf
        new.weights = np.linalg.pinv(new.activations(X), rcond=1e-10) @ (y - self.offset)
        return new

    def activations(self, X):
        distances = cdist(X, self.centers, "minkowski", p=self.p)
        return np.exp(-(distances**2) / (2 * self.sigmas**2))

    def predict(self, X):
        return self.activations(X) @ self.weights + self.offset

    def rmse(self, X, y):
        return np.sqrt(np.mean((self.predict(X) - y) ** 2))


def errors_with_each(network, train, validation, candidates):
    X, y = train
    return np.array(
        [
            network.refit(np.vstack([X, row]), np.append(y, label)).rmse(*validation)
            for row, label in zip(*candidates, strict=True)
        ]
    )


def fit(X, y, pool, seed, members=4, n_centers=20, pool_size=50, rounds=30):
    """The committee's networks, after each has picked at most one row a round."""
    rng = np.random.default_rng(seed)
    networks, train, validation = [], [], []
    for i in range(members):
        bag = rng.integers(len(y), size=len(y))
        unseen = np.setdiff1d(np.arange(len(y)), bag)
        train.append((X[bag], y[bag]))
        validation.append((X[unseen], y[unseen]))
        centers = X[rng.choice(np.unique(bag), n_centers, replace=False)]
        networks.append(Network(centers, i + 2, y[bag].mean()).refit(*train[i]))
    for _ in range(rounds):
        picks = {}
        for i, network in enumerate(networks):
            drawn = rng.choice(len(pool), pool_size, replace=False)
            labels = np.mean([h.predict(pool[drawn]) for h in networks if h is not network], axis=0)
            errors = errors_with_each(network, train[i], validation[i], (pool[drawn], labels))
            best = errors.argmin()
            if errors[best] < network.rmse(*validation[i]):
                picks[i] = pool[drawn[best]], labels[best]
                pool = np.delete(pool, drawn[best], axis=0)
        for i, (row, label) in picks.items():
            train[i] = np.vstack([train[i][0], row]), np.append(train[i][1], label)
            networks[i] = networks[i].refit(*train[i])
    return networks
