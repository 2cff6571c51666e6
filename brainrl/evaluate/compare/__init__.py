"""Experiments: variants of a method, trained on equal budgets and scored on the same patients."""
