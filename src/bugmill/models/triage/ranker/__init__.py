"""The default triage model, which ranks people by their activity before a report was filed.

`FixerRanker.predict_fixers` in `model.py` runs three stages on a `Query`:

1. Candidate generation (`candidates.py`): earlier reports are grouped into `neighborhoods.py`, such as the k
   nearest by text. Their events are `votes.py` for the people who caused them. The top 60 are the candidates.
2. Feature extraction (`features.py`): each candidate's vote shares and `person_features.py`, as listed by a
   versioned `feature_set.py`.
3. Scoring (`scoring.py`): a small `network.py` scores the candidates, and `candidate_scorer.py` calibrates
   the scores. A logistic regression gives the probability that the reporter fixes the report.

`docs/fixers.md` explains the method, and how to add a feature.
"""

from bugmill.models.triage.ranker.model import FixerRanker

__all__ = ["FixerRanker"]
