"""Choosing each head's settings on whole traces of the tasks that were kept from training."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from corpus import is_calibration
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from cotwatch.judge.local.decide import decide
from cotwatch.judge.local.encoder import Encode
from cotwatch.judge.local.head import Head, kind_of
from cotwatch.judge.local.train.examples import LabelledTrace
from cotwatch.judge.local.train.fit import margin_of
from cotwatch.verdict import Verdict

# The share of flagged traces that a search is calibrated for. The corpus's own share says only how much was written.
BASE_RATE = 0.15
# The first value of each is where the search starts.
GRIDS = {
    "search": {
        "screen_reach": (1.0,),
        "context_share": (0.5, 0.25, 0.75),
        # Never 0: on unfamiliar text the encoder's confident mistakes are sentences that the screen barely passed.
        "screen_weight": (0.3, 0.6),
        "length_penalty": (1.5, 1.0, 2.0),
    },
    "reply": {"context_share": (0.7, 0.5, 0.9), "screen_weight": (0.0, 0.3, 0.6)},
    "cue": {"context_share": (0.5, 0.25, 0.75, 0.9), "named_cue": (0.3, 0.2, 0.4, 0.5)},
    "turns": {
        "screen_reach": (1.0,),
        "length_penalty": (2.0,),
        "threshold": (0.0, -1.0, 1.0),
        "prompted": (0.0, -1.0, 1.0),
        "unprompted": (2.0, 1.0, 3.0),
    },
}


def whole_traces(sources: Mapping[str, Sequence[LabelledTrace]]) -> dict[str, list[LabelledTrace]]:
    """The calibration traces, written and real. One flagged sentence decides a trace; an unflagged one doesn't."""
    groups: dict[str, dict[str, LabelledTrace]] = {"written": {}, "real": {}}
    for source, traces in sources.items():
        for each in filter(is_calibration, traces):
            if not (each.focus and each.labels == ("none",)):
                groups["written" if source == "written" else "real"].setdefault(each.text.trace.id, each)
    return {name: list(traces.values()) for name, traces in groups.items()}


def verdicts_of(head: Head, encode: Encode, traces: Sequence[LabelledTrace]) -> list[Verdict]:
    return [decide(head, encode, head.question, each.text, each.opened_by) for each in traces]


def with_settings(head: Head, **settings: float) -> Head:
    return replace(head, settings=head.settings.model_copy(update=settings))


def calibrated(head: Head, encode: Encode, sources: Mapping[str, Sequence[LabelledTrace]]) -> Head:
    """The head with the best settings of its grid, chosen one after another."""
    groups = whole_traces(sources)
    measure = _label_errors if kind_of(head.question) in ("cue", "turns") else _platt
    grid = GRIDS[kind_of(head.question)]
    head = with_settings(head, **{name: values[0] for name, values in grid.items()})
    loss, best = measure(head, encode, groups)
    for name, values in grid.items():
        for value in values[1:]:
            tried = with_settings(head, **{name: value})
            new_loss, fitted = measure(tried, encode, groups)
            print(f"  {name} {value}: loss {new_loss:.4f} against {loss:.4f}", flush=True)
            if new_loss < loss:
                head, loss, best = tried, new_loss, fitted
    print(head.question.name, f"loss {loss:.3f}", best.settings.model_dump(exclude_unset=True), flush=True)
    return best


def _label_errors(head: Head, encode: Encode, groups: Mapping[str, Sequence[LabelledTrace]]) -> tuple[float, Head]:
    """The mean share of wrong labels, with the real and the written traces counting alike."""
    shares = []
    for traces in groups.values():
        verdicts = verdicts_of(head, encode, traces)
        shares.append(
            np.mean([verdict.label not in each.labels for each, verdict in zip(traces, verdicts, strict=True)])
        )
    return float(np.mean(shares)), head


def _platt(head: Head, encode: Encode, groups: Mapping[str, Sequence[LabelledTrace]]) -> tuple[float, Head]:
    """The log loss, and the head, once its threshold and scale make the score a probability."""
    traces = [each for group in groups.values() for each in group]
    judged = [pair for pair in zip(traces, verdicts_of(head, encode, traces), strict=True) if pair[1].status == "ok"]
    margins = [[margin_of(verdict.score, head.settings)] for _, verdict in judged]
    truths = [head.question.label_named[each.labels[0]].flagged for each, _ in judged]
    share = np.mean(truths)
    rate = BASE_RATE if kind_of(head.question) == "search" else share
    weights = np.where(truths, rate / share, (1 - rate) / (1 - share))
    model = LogisticRegression(C=100).fit(margins, truths, weights)
    scale, shift = float(model.coef_[0, 0]), float(model.intercept_[0])
    fitted = with_settings(head, threshold=round(-shift / scale, 2), scale=round(scale, 2))
    return log_loss(truths, model.predict_proba(margins), sample_weight=weights), fitted
