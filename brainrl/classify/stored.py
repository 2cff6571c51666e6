"""A grade or survival model as a model folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from brainrl.classify.cohort import AGE
from brainrl.classify.committee import Committee
from brainrl.classify.model import AgeModel, Model
from brainrl.classify.portable import feature_matrix, measured_columns
from brainrl.classify.results import CLASSES
from brainrl.classify.scaling import NormalScores
from brainrl.classify.settings import ClassifierAgentSettings, Recipe
from brainrl.errors import InputError
from brainrl.storage.models import ModelCard, model_folder, read_card, read_weights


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
        """What must be measured, apart from the age."""
        return measured_columns([name for name in self.model.names if name != AGE])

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

    def features(self, measured: Mapping[str, np.ndarray], ages: np.ndarray) -> np.ndarray:
        return feature_matrix(self.model.names, {**measured, AGE: ages})

    def age_only(self, ages: np.ndarray) -> np.ndarray | None:
        """Survival from age alone, to show beside the model's own estimate. NaN where the age is."""
        return None if self.age_model is None else self.age_model.probabilities(ages)

    def in_cohort(self, probabilities: np.ndarray) -> np.ndarray:
        """The probabilities where the classes are as common as they were in training."""
        odds = probabilities * (self.settings.class_shares if self.settings.agent.balanced else 1)
        return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def checked_task(task: str) -> str:
    if task not in CLASSES:
        raise InputError(f"no such task; choose {' or '.join(CLASSES)}", about=task)
    return task


def model_weights(model: Model, age_model: AgeModel | None) -> dict[str, np.ndarray]:
    ages = {} if age_model is None else {"age_lines": age_model.lines}
    return model.scaling.weights() | model.committee.weights() | {"class_medians": model.class_medians} | ages


def load_model(task: str, model: Path | str | None) -> StoredModel:
    """The user's model folder or, without one, the model that ships."""
    folder = model_folder(task, model)
    card, weights = read_card(folder, task), read_weights(folder)
    try:
        settings = CardSettings.model_validate(card.settings)
        scaling = NormalScores.from_weights(weights)
        committee = Committee.from_weights(weights, len(scaling.sources), settings.agent)
        age_model = (
            None if settings.median_age is None else AgeModel(settings.median_age, weights["age_lines"])
        )
        trained = Model(
            settings.features, scaling, committee, weights["class_medians"], settings.novelty_limit
        )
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
