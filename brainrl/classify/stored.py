"""A grade or survival model as a model folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from brainrl.classify.cohort import AGE, RadiomicsCohort
from brainrl.classify.committee import Committee
from brainrl.classify.model import AgeModel, Model, NormalScores
from brainrl.classify.portable import measured_columns
from brainrl.classify.results import CLASSES
from brainrl.classify.settings import ClassifierAgentSettings, Recipe
from brainrl.errors import InputError
from brainrl.storage.models import ModelCard, model_folder, read_card, read_weights

FAR = "the case is far from the training data"


class CardSettings(BaseModel):
    """The `settings` of a classifier's card. `class_shares` are those of the training patients."""

    features: list[str]
    class_names: list[str]
    class_shares: list[float]
    recipe: Recipe
    agent: ClassifierAgentSettings
    novelty_limit: float
    median_age: float | None


@dataclass(frozen=True, eq=False)
class StoredModel:
    card: ModelCard
    settings: CardSettings
    model: Model
    age_model: AgeModel | None

    @property
    def classes(self) -> tuple[str, ...]:
        return CLASSES[self.card.task]

    @property
    def class_names(self) -> dict[str, str]:
        return dict(zip(self.classes, self.settings.class_names, strict=True))

    @property
    def columns(self) -> list[str]:
        return measured_columns(self.model.names)

    @property
    def uses_age(self) -> bool:
        return AGE in self.model.names

    @property
    def accuracy(self) -> str:
        sentences = [
            f"{where}: balanced accuracy {_with_interval(figures, 'balanced_accuracy')}, "
            f"AUC {_with_interval(figures, 'auc')}, n={figures['n']}."
            for where, figures in self.card.figures.items()
        ]
        return " ".join(sentences) or "Not measured."

    def by_class(self, probabilities: np.ndarray, prefix: str = "") -> dict[str, Any]:
        """Each class's value of one case, or its values of many."""
        return {prefix + name: one for name, one in zip(self.classes, probabilities.T.tolist(), strict=True)}

    def in_cohort(self, probabilities: np.ndarray) -> np.ndarray:
        """The probabilities where the classes are as common as they were in training."""
        odds = probabilities * (self.settings.class_shares if self.settings.agent.balanced else 1)
        return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def checked_task(task: str) -> str:
    if task not in CLASSES:
        raise InputError(f"no such task; choose {' or '.join(CLASSES)}", about=task)
    return task


def for_storing(
    model: Model, age_model: AgeModel | None, cohort: RadiomicsCohort, agent: ClassifierAgentSettings
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The weights, and the card's settings."""
    weights = vars(model.scaling) | model.committee.weights() | {"class_medians": model.class_medians}
    settings = CardSettings(
        features=model.names,
        class_names=list(cohort.class_names.values()),
        class_shares=(np.bincount(cohort.classes) / len(cohort.classes)).tolist(),
        recipe=cohort.recipe,
        agent=agent,
        novelty_limit=model.novelty_limit,
        median_age=age_model.median if age_model else None,
    )
    return weights | ({"age_lines": age_model.lines} if age_model else {}), settings.model_dump(mode="json")


def load_model(task: str, model: Path | str | None) -> StoredModel:
    """The user's model folder or, without one, the model that ships."""
    folder = model_folder(checked_task(task), model)
    card, weights = read_card(folder, task), read_weights(folder)
    try:
        settings = CardSettings.model_validate(card.settings)
        scaling = NormalScores(weights["knots"], weights["gap_columns"])
        committee = Committee.from_weights(weights, len(scaling.sources), settings.agent)
        median, limit = settings.median_age, settings.novelty_limit
        age_model = None if median is None else AgeModel(median, weights["age_lines"])
        trained = Model(settings.features, scaling, committee, weights["class_medians"], limit)
        stored = StoredModel(card, settings, trained, age_model)
        # One made-up case through every part shows whether the parts fit each other.
        answer = stored.in_cohort(trained.probabilities(np.zeros((1, len(settings.features)))))
        if not (np.isfinite(answer).all() and answer.shape[1] == len(stored.class_names) and stored.accuracy):
            raise ValueError("no usable answer")
    except (ValueError, KeyError, RuntimeError, TypeError, IndexError) as error:
        raise InputError("the model is damaged, its card and its weights do not fit", about=folder) from error
    return stored


def _with_interval(figures: Mapping[str, Any], name: str) -> str:
    return "{:.2f} (95% interval {:.2f} to {:.2f})".format(figures[name], *figures["ci95"][name])


def card_figures(summary: Mapping[str, Any]) -> dict[str, Any]:
    """What a card keeps of an evaluation."""
    kept = [name for name in ("accuracy", "balanced_accuracy", "auc", "concordance_index") if name in summary]
    return {
        "n": summary["n"],
        **{name: summary[name] for name in kept},
        "ci95": {name: summary["ci95"][name] for name in kept},
    }
