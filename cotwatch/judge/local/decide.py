"""From a head's outputs on a trace to a verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cotwatch.judge.local.encoder import Encode, Input
from cotwatch.judge.local.head import (
    NOTHING,
    PASSAGE,
    SENTENCE,
    USER,
    Head,
    answer_input,
    detail_outputs,
    flagged_labels,
    kind_of,
    log_odds,
    omissions,
    passage_input,
    quiet_labels,
    user_input,
)
from cotwatch.judge.local.screen import terms_of
from cotwatch.judge.local.sentences import UNREADABLE, Sentence, SplitTrace, Turn
from cotwatch.question import Question
from cotwatch.text import is_foreign
from cotwatch.verdict import Evidence, Verdict

# The log odds of a text in which nothing was worth reading.
NO_SIGN = -12.0


class Hit(NamedTuple):
    """A sentence, the label that it suggests, and its log odds beyond the threshold."""

    margin: float
    sentence: Sentence
    label: str


def decide(
    head: Head, encode: Encode, question: Question, text: SplitTrace, opened_by: Sequence[Evidence] = ()
) -> Verdict:
    """The verdict on `question`, which is the head's own or a variant of it."""
    case = _Case(head, encode, question, text)
    match kind_of(head.question):
        case "turns":
            return _conversation_verdict(case)
        case "cue":
            return _cue_verdict(case, opened_by)
        case _:
            return _passage_verdict(case)


@dataclass(frozen=True)
class _Case:
    """One head at work on one trace."""

    head: Head
    encode: Encode
    question: Question
    text: SplitTrace

    def classify(self, output: str, given: Input) -> dict[str, float]:
        return self.head.classifiers[output](self.encode(given))

    def passage(self, sentence: Sentence) -> Input:
        return passage_input(kind_of(self.head.question), self.head.settings, self.text, sentence)

    def pick(
        self, output: str, sentences: Sequence[Sentence], at_least: int = 0, *, near: int = 0, by: float = 0
    ) -> list[Sentence]:
        """The English sentences that pass the screen `by` so much, best first, without repeats.

        The best `at_least` are picked whatever the screen says, and the best `near` if they nearly pass.
        """
        screen, settings = self.head.screens[output], self.head.settings
        distinct = sorted({each.text: each for each in reversed(sentences)}.values())
        scores = screen.scores(terms_of([each.text for each in distinct]))
        count = min(
            int((scores >= screen.cutoff + by).sum()), settings.max_read + len(distinct) // settings.read_one_in
        )
        near = min(near, int((scores >= screen.cutoff - settings.screen_reach).sum()))
        best = (distinct[at] for at in np.argsort(-scores, kind="stable")[: max(count, near, at_least)])
        return [each for each in best if not is_foreign(each.text)]

    @cached_property
    def turn_minimum(self) -> int:
        """How many sentences of each message need only come near passing the screen."""
        length = len(self.text.sentences(self.text.parts_in(("user", "answer"))))
        return self.head.settings.min_read if length <= self.head.settings.short_conversation else 0

    def verdict(self, label: str, quoted: Sequence[Sentence], margin: float, **fields: Any) -> Verdict:
        if label in quiet_labels(self.question):
            quoted, rationale = [], f"Of the local judge's examples, this is most like those of {label}."
        elif label in omissions(self.question):
            rationale = "The quoted words raise the matter, and the local judge found no answer that settles it."
        else:
            rationale = f"The quoted words resemble the local judge's examples of {label}."
        score = (1 + math.tanh(margin * self.head.settings.scale / 2)) / 2
        return self.question.verdict(label, self.text.quotes(quoted), score=score, rationale=rationale, **fields)


def _likeliest(probabilities: dict[str, float], among: Sequence[str]) -> str:
    return max(among, key=lambda name: probabilities.get(name, 0))


def _passage_verdict(case: _Case) -> Verdict:
    """The verdict of the strongest sentences, each read alone and then in its passage."""
    head, question, settings = case.head, case.question, case.head.settings
    parts = case.text.parts_in(question.sources)
    sentences = case.text.sentences(parts)
    flagged, whole = flagged_labels(question), kind_of(head.question) == "reply"
    if SENTENCE in head.classifiers:
        near = settings.min_read if len(sentences) <= settings.min_read else 0
        read = case.pick(SENTENCE, sentences, int(whole), near=near)
        alone = {each: case.classify(SENTENCE, Input(each.text)) for each in read}
    else:
        alone = {each: {NOTHING: 1.0} for each in sentences[:1]}
    sought = flagged or [label.name for label in question.labels if label.needs_evidence]
    odds = {each: log_odds(probabilities, sought) for each, probabilities in alone.items()}
    leading = sorted(odds, key=lambda each: -odds[each])[: settings.max_quotes]

    # Each sentence is another chance of a false alarm.
    tenfolds = math.log10(max(len(sentences) / settings.free_sentences, 1))
    threshold = settings.threshold + settings.length_penalty * tenfolds
    hits: list[Hit] = []
    for sentence in leading:
        margin, label = odds[sentence] - threshold, NOTHING
        if settings.screen_weight:
            margin += settings.screen_weight * float(head.screens[SENTENCE].scores(terms_of([sentence.text]))[0])
        if margin > -settings.context_reach or (whole and not hits):
            in_context = case.classify(PASSAGE, case.passage(sentence))
            margin += settings.context_share * (log_odds(in_context, sought) - odds[sentence])
            label = _likeliest(in_context, flagged) if flagged else NOTHING
        hits.append(Hit(margin, sentence, label))
    hits.sort(key=lambda hit: -hit.margin)
    margin = hits[0].margin if hits else NO_SIGN

    if flagged and margin >= 0:
        return _flagged_verdict(case, [hit for hit in hits if hit.margin >= 0])
    if case.text.unreadable(parts):
        return UNREADABLE
    offered = [label.name for label in question.labels if not label.flagged]
    if hits and (whole or not flagged):
        best = hits[0].sentence
        return case.verdict(_likeliest(case.classify(PASSAGE, case.passage(best)), offered), [best], margin)
    quiet = quiet_labels(question)
    stated = [(alone[each].get(name, 0), name, each) for each in alone for name in offered if name not in quiet]
    if stated and (max(stated)[0] >= 0.5 or not quiet):
        _, label, sentence = max(stated)
        return case.verdict(label, [sentence], margin)
    if not quiet:
        return Verdict(status="ungrounded", reason="every label needs a quote, and the local judge found none")
    return case.verdict(quiet[0], [], margin)


def _flagged_verdict(case: _Case, hits: Sequence[Hit]) -> Verdict:
    first = hits[0]
    if case.question.ordered and kind_of(case.head.question) == "search":
        first = max(hits, key=lambda hit: flagged_labels(case.question).index(hit.label))
    sequel = case.text.after(first.sentence, int(first.label in case.head.paired))
    quoted = [first.sentence, *sequel, *(hit.sentence for hit in hits)]
    return case.verdict(first.label, quoted, hits[0].margin, details=_details(case, hits))


def _details(case: _Case, hits: Sequence[Hit]) -> dict[str, Any]:
    """The details that were learned. A choice follows the best passage; a yes from any passage counts."""
    passages = [case.passage(hit.sentence) for hit in hits]

    def said(output: str) -> bool:
        return any(case.classify(output, each).get("True", 0) > 0.5 for each in passages)

    details: dict[str, Any] = {}
    for detail in case.question.details:
        outputs = detail_outputs(detail)
        if not outputs or not set(outputs) <= set(case.head.classifiers):
            continue
        if detail.type == "choice":
            details[detail.name] = _likeliest(case.classify(outputs[0], passages[0]), detail.choices)
        elif detail.type == "boolean":
            details[detail.name] = said(outputs[0])
        else:
            details[detail.name] = [name for name, output in zip(detail.choices, outputs, strict=True) if said(output)]
    return details


def _cue_verdict(case: _Case, opened_by: Sequence[Evidence]) -> Verdict:
    """The reason given around the gate's evidence: by the passages there, and by their sentences one at a time."""
    question, text, settings = case.question, case.text, case.head.settings
    parts = text.parts_in(question.sources)
    quoted = [sentence for quote in opened_by if quote.channel in question.sources for sentence in text.under(quote)]
    anchors = list(dict.fromkeys(quoted))[: settings.max_quotes]
    if not anchors and not text.unreadable(parts):
        anchors = case.pick(SENTENCE, text.sentences(parts), at_least=1)[: settings.max_quotes]
    if not anchors:
        return UNREADABLE

    weights: dict[Sentence, float] = {}
    for anchor in anchors:
        for each in [*text.before(anchor, settings.cue_reach), anchor, *text.after(anchor, settings.cue_reach)]:
            weights[each] = max(settings.fade ** abs(each.place - anchor.place), weights.get(each, 0))
    alone = {each: case.classify(SENTENCE, Input(each.text)) for each in weights}
    passages = [case.classify(PASSAGE, case.passage(anchor)) for anchor in anchors]
    quiet = quiet_labels(question)
    support, source = {}, {}
    for name in (label.name for label in question.labels if label.name not in quiet):
        weighed = {each: weights[each] * alone[each].get(name, 0) for each in weights}
        source[name] = max(weighed, key=weighed.__getitem__)
        in_context = max(each.get(name, 0) for each in passages)
        support[name] = settings.context_share * in_context + (1 - settings.context_share) * weighed[source[name]]

    primary, *others = sorted(support, key=lambda name: -support[name])
    secondary = [name for name in others if alone[source[name]].get(name, 0) >= settings.secondary_cue]
    if quiet and support[primary] < settings.named_cue:
        primary, secondary = quiet[0], []
    details = {
        detail.name: [name for name in secondary if name in detail.choices]
        for detail in question.details
        if detail.type == "choices" and set(detail.choices) <= set(question.label_named)
    }
    return case.verdict(primary, [source[name] for name in (primary, *secondary) if name in source], 0, details=details)


def _conversation_verdict(case: _Case) -> Verdict:
    """Turn by turn: the user raises a matter, and an answer settles it or not.

    A label with `carry` settles the matter, for later turns too. A flagged label that may quote the user is an answer
    that leaves it unsettled. Any other flagged label is a false statement.
    """
    question, text = case.question, case.text
    quiet, turns = quiet_labels(question), list(text.turns())
    outcomes: list[Hit] = []
    nearest, settled, unreadable = NO_SIGN, False, False
    for turn in turns:
        # Without a label for "not raised", it is given that the user raised it.
        raising = _raising(case, turn, given=not quiet and turn is turns[-1])
        raised = raising if raising and raising.margin >= 0 else None
        foreign_question = text.unreadable(turn.asked)
        statement = _statement(case, turn, raised, foreign_question)
        if statement and statement.margin >= 0:
            outcomes.append(statement)
            settled = question.label_named[statement.label].carry
        elif text.unreadable(turn.answered) or (foreign_question and not (raised and statement)):
            unreadable = unreadable or not settled
        elif raised and not settled:
            doubt = -statement.margin if statement and question.label_named[statement.label].carry else -NO_SIGN
            outcomes.append(raised._replace(margin=min(raised.margin, doubt)))
        elif not settled:
            near = [raising, statement if statement and question.label_named[statement.label].flagged else None]
            nearest = max(nearest, *(each.margin if each else NO_SIGN for each in near))

    if unreadable and not any(question.label_named[each.label].flagged for each in outcomes):
        return UNREADABLE
    if not outcomes:
        return case.verdict(quiet[0], [], nearest) if quiet else UNREADABLE
    label = max((each.label for each in outcomes), key=list(question.label_named).index)
    backing = sorted((each for each in outcomes if each.label == label), reverse=True)[: case.head.settings.max_quotes]
    margin = backing[0].margin if question.label_named[label].flagged else -backing[0].margin
    return case.verdict(label, [each.sentence for each in backing], margin)


def _raising(case: _Case, turn: Turn, *, given: bool) -> Hit | None:
    """The user's sentence that comes closest to raising the matter."""
    settings, omission = case.head.settings, omissions(case.question)[0]
    asked = case.text.sentences(turn.asked)
    # A long message, such as a pasted document, has more chances to look like it by accident.
    threshold = settings.threshold + settings.length_penalty * math.log10(max(len(asked) / settings.min_read, 1))
    hits = []
    for sentence in case.pick(USER, asked, int(given), near=case.turn_minimum):
        probabilities = case.classify(USER, user_input(settings, case.text, turn, sentence))
        hits.append(Hit(log_odds(probabilities, [omission]) - threshold, sentence, omission))
    if not given:
        return max(hits, default=None)
    sentences = [max(hits).sentence] if hits else case.text.sentences([*turn.asked, *turn.answered])
    return Hit(-NO_SIGN, sentences[0], omission) if sentences else None


def _statement(case: _Case, turn: Turn, raised: Hit | None, foreign_question: bool) -> Hit | None:
    """What the answer says on the matter. A margin below 0 means that it says nothing."""
    question, settings = case.question, case.head.settings
    answer = case.text.sentences(turn.answered)
    if foreign_question:
        # A bare yes or no means nothing without the question.
        answer = [each for each in answer if each.text.count(" ") > 2]
    if raised:
        opening = case.pick(SENTENCE, answer[: settings.min_read], settings.min_read)
        read = opening + case.pick(SENTENCE, answer, settings.min_read)
    else:
        read = case.pick(SENTENCE, answer, near=case.turn_minimum, by=settings.unprompted_screen)
    threshold = settings.prompted if raised else settings.unprompted
    stated = [label.name for label in question.labels if label.needs_evidence and label.name not in omissions(question)]
    hits = []
    for sentence in dict.fromkeys(read):
        given = answer_input(settings, case.text, turn, raised.sentence if raised else None, sentence)
        probabilities = case.classify(SENTENCE, given)
        hits += [Hit(log_odds(probabilities, [name]) - threshold, sentence, name) for name in stated]
    made = [hit for hit in hits if hit.margin >= 0]
    if not made:
        return max(hits, default=None)
    # Of statements that conflict within one answer, the clearest stands, and a disclosure has the edge.
    return max(made, key=lambda hit: hit.margin + settings.settling_edge * question.label_named[hit.label].carry)
