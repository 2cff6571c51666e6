"""Population searches for a subset of features. Each function moves a whole population for one round.

Members are points in [-1, 1] per feature, and a positive coordinate keeps its feature. Several of these
methods drift toward the origin, which in this range favors neither keeping nor dropping.
"""

import math
from collections.abc import Callable

import numpy as np

Fitness = Callable[[np.ndarray], np.ndarray]
_LEVY_EXPONENT = 1.5
_LEVY_SIGMA = 0.6966  # Mantegna's constant for that exponent.


class Population:
    """Members, their errors, and the best point that any has reached."""

    def __init__(self, fitness: Fitness, members: int, features: int, rng: np.random.Generator) -> None:
        self.fitness, self.rng = fitness, rng
        self.best, self.best_error = np.zeros(features), math.inf
        self.points = rng.uniform(-1, 1, (members, features))
        self.errors = self._score(self.points)
        self.memory: dict[str, np.ndarray] = {}

    def draw(self, low: float = 0.0, high: float = 1.0) -> np.ndarray:
        """One uniform number per member, as a column."""
        return self.rng.uniform(low, high, (len(self.points), 1))

    def anywhere(self) -> np.ndarray:
        return self.rng.uniform(-1, 1, self.points.shape)

    def others(self) -> np.ndarray:
        """For each member, another one."""
        count = len(self.points)
        return self.points[(np.arange(count) + self.rng.integers(1, count, count)) % count]

    def offer(self, points: np.ndarray, to: np.ndarray | None = None, *, forced: bool = False) -> np.ndarray:
        """Move the members `to` (all by default) where their point is better, and tell which of all moved."""
        members = np.arange(len(self.points)) if to is None else np.flatnonzero(to)
        points = points[members].clip(-1, 1)
        errors = self._score(points)
        better = forced | (errors < self.errors[members])
        self.points[members[better]], self.errors[members[better]] = points[better], errors[better]
        return np.isin(np.arange(len(self.points)), members[better])

    def _score(self, points: np.ndarray) -> np.ndarray:
        errors = self.fitness(points > 0)
        if errors.min(initial=math.inf) < self.best_error:
            self.best, self.best_error = points[errors.argmin()].copy(), float(errors.min())
        return errors


def harris_hawks(hawks: Population, elapsed: float) -> None:
    """Heidari 2019. The prey's energy decides between perching, besieging and diving."""
    points, prey, draw = hawks.points, hawks.best, hawks.draw
    energy = 2 * draw(-1, 1) * (1 - elapsed)
    exploring, soft = np.abs(energy) >= 1, np.abs(energy) >= 0.5
    diving = ~exploring & (draw() < 0.5)
    other, center, jumped = hawks.others(), points.mean(axis=0), 2 * draw() * prey
    perch = np.where(
        draw() >= 0.5,
        other - draw() * np.abs(other - 2 * draw() * points),
        prey - center - draw() * draw(-1, 1),
    )
    siege = np.where(
        soft, prey - points - energy * np.abs(jumped - points), prey - energy * np.abs(prey - points)
    )
    dive = prey - energy * np.abs(jumped - np.where(soft, points, center))
    hawks.offer(np.where(exploring, perch, siege), ~diving, forced=True)
    missed = diving[:, 0] & ~hawks.offer(dive, diving)
    hawks.offer(dive + hawks.rng.random(points.shape) * _levy_steps(hawks), missed)


def modified_gorilla_troops(troop: Population, elapsed: float) -> None:
    """Mostafa 2023: gorilla troops with elite opposition, Cauchy steps and tangent flight."""
    points, draw, rng = troop.points, troop.draw, troop.rng
    vigor = (1 + math.cos(2 * rng.random())) * (1 - elapsed)
    lead = vigor * rng.choice([-1, 1])
    troop.offer(points.min(axis=0) + points.max(axis=0) - points)

    toward = (draw() - vigor) * troop.others() + lead * draw(-vigor, vigor) * points
    around = points - lead * (lead * points - troop.others()) + draw() * (points - troop.others())
    troop.offer(np.where(draw() < 0.03, troop.anywhere(), np.where(draw() >= 0.5, toward, around)))

    if vigor >= 1:
        cauchy = 0.01 * rng.standard_cauchy(points.shape)
        troop.offer(points + lead * np.abs(points.mean(axis=0)) * (points - troop.best) * cauchy)
    else:
        troop.offer(troop.best - draw(-1, 1) * (troop.best - points) * np.tan(draw() * np.pi / 2))


def zebras(herd: Population, elapsed: float) -> None:
    """Trojovska 2022. Forage behind the pioneer, then flee from a lion or close ranks around the attacked."""
    points, rng = herd.points, herd.rng

    def approach(target: np.ndarray) -> np.ndarray:
        return points + rng.random(points.shape) * (target - np.round(herd.draw(1, 2)) * points)

    herd.offer(approach(herd.best))
    flight = points + 0.1 * herd.anywhere() * (1 - elapsed) * points
    herd.offer(np.where(herd.draw() < 0.5, flight, approach(points[rng.integers(len(points))])))


def genetic(population: Population, elapsed: float) -> None:
    """Tournaments of two, uniform crossover, one mutation per child on average, and the best one kept."""
    points, rng = population.points, population.rng
    rivals = rng.integers(len(points), size=(2, 2, len(points)))
    mothers, fathers = points[np.where(population.errors[rivals[0]] < population.errors[rivals[1]], *rivals)]
    children = np.where(rng.random(points.shape) < 0.5, mothers, fathers)
    children[rng.random(points.shape) < 1 / points.shape[1]] *= -1
    children[0] = population.best
    population.offer(children, forced=True)


def particle_swarm(swarm: Population, elapsed: float) -> None:
    """Kennedy 1995, with falling inertia. The population's points are the particles' personal bests."""
    positions = swarm.memory.setdefault("positions", swarm.points.copy())
    velocities = swarm.memory.setdefault("velocities", np.zeros_like(positions))
    own, social = 2.05 * swarm.rng.random((2, *positions.shape))
    velocities *= 0.9 - 0.5 * elapsed
    velocities += own * (swarm.points - positions) + social * (swarm.best - positions)
    positions[:] = (positions + velocities.clip(-1, 1, out=velocities)).clip(-1, 1)
    swarm.offer(positions)


def bee_colony(colony: Population, elapsed: float) -> None:
    """Karaboga 2005. Workers, then onlookers, vary one feature of a source; scouts replace a spent one."""
    points, rng = colony.points, colony.rng
    failures = colony.memory.setdefault("failures", np.zeros(len(points), int))
    quality = 1 / (1 + colony.errors)
    watched = rng.multinomial(len(points), quality / quality.sum()) > 0
    for visited in (np.ones(len(points), bool), watched):
        varied = np.arange(points.shape[1]) == rng.integers(points.shape[1], size=(len(points), 1))
        moved = colony.offer(points + varied * colony.draw(-1, 1) * (points - colony.others()), visited)
        failures[:] = np.where(moved, 0, failures + visited)
    spent = failures > 25
    colony.offer(colony.anywhere(), spent, forced=True)
    failures[spent] = 0


def _levy_steps(population: Population) -> np.ndarray:
    above, below = population.rng.standard_normal((2, *population.points.shape))
    return np.asarray(0.01 * _LEVY_SIGMA * above / np.abs(below) ** (1 / _LEVY_EXPONENT))


OPTIMIZERS: dict[str, Callable[[Population, float], None]] = {
    "hho": harris_hawks,
    "mgto": modified_gorilla_troops,
    "zoa": zebras,
    "ga": genetic,
    "pso": particle_swarm,
    "abc": bee_colony,
}
