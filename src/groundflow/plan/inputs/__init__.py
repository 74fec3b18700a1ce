"""The functions that `rules/` names as inputs and params. Each takes a job's wildcards, and gives an argument."""

from groundflow.plan.inputs import cards, data, evaluation, paths, prefeatures, probing, report, screens, training

__all__ = ["cards", "data", "evaluation", "paths", "prefeatures", "probing", "report", "screens", "training"]
