"""A head: all that is learned for one question, and what it reads for each kind of question."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from cotwatch.judge.local.encoder import Input, Vector
from cotwatch.judge.local.screen import Screen
from cotwatch.judge.local.sentences import Sentence, SplitTrace, Turn
from cotwatch.question import Detail, Question

Kind = Literal["search", "reply", "cue", "turns"]

# The names of a head's classifiers. Those for details are named by `detail_outputs`.
SENTENCE, PASSAGE, USER = "sentence", "passage", "user"
# The class of a sentence that is no evidence of any label.
NOTHING = ""


class Settings(BaseModel):
    """The numbers that turn a head's outputs into a verdict. They are stored with it. Thresholds are log odds."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    threshold: float = 0.0
    """What a flag needs; in a conversation, what the user's words need to raise the matter."""
    scale: float = Field(default=1.0, gt=0)
    """Turns the distance from the threshold into the score's log odds."""
    length_penalty: float = 0.0
    """Added to the threshold for each tenfold of sentences beyond `free_sentences`."""
    free_sentences: PositiveInt = 30
    context_share: float = Field(default=0.0, ge=0, le=1)
    """The weight of a sentence read with its neighbours, against the sentence read alone."""
    screen_weight: float = Field(default=0.0, ge=0)
    """How much of the screen's score is added to a sentence's."""
    context_reach: float = Field(default=3.0, gt=0)
    """How far below the threshold a sentence may be, and still be read with its neighbours."""
    prompted: float = 0.0
    """What a statement in an answer needs once the matter is raised."""
    unprompted: float = 2.0
    """What it needs otherwise."""
    unprompted_screen: float = 2.0
    """Added to the screen's cutoff for an answer, until the matter is raised."""
    settling_edge: float = 2.0
    """The lead that a disclosure has over a claim in the same answer."""
    named_cue: float = 0.3
    """The support that a cue needs to be the label."""
    secondary_cue: float = 0.6
    """The probability that another cue needs to be listed."""
    fade: float = 0.85
    """How much of a cue's weight is left with each sentence of distance from the gate's evidence."""
    cue_reach: PositiveInt = 3
    """How many sentences on each side of that evidence are read."""
    min_read: PositiveInt = 5
    """A text of up to so many sentences is read whole, but for those beyond `screen_reach`."""
    screen_reach: float = Field(default=100.0, ge=0)
    """How far below the screen's cutoff a sentence of such a text may be. A screen needs many examples to narrow it."""
    short_conversation: PositiveInt = 30
    """In a conversation of up to so many sentences, `min_read` of each message are read."""
    max_read: PositiveInt = 16
    """The most that are read of a longer one, and one more for every `read_one_in`."""
    read_one_in: PositiveInt = 30
    max_quotes: PositiveInt = 3
    context_length: PositiveInt = 200
    """The characters on each side of a sentence that are read with it."""


@dataclass(frozen=True)
class Classifier:
    """A linear layer over the encoder's vector, with a row of weights for each class."""

    classes: tuple[str, ...]
    weights: Vector
    bias: Vector

    def __call__(self, vector: Vector) -> dict[str, float]:
        """Each class's probability."""
        # einsum keeps out of BLAS, whose threads would compete with the caller's.
        logits = np.einsum("cw,w->c", self.weights, vector).astype(np.float64) + self.bias
        raised = np.exp(logits - logits.max())
        return dict(zip(self.classes, (raised / raised.sum()).tolist(), strict=True))


@dataclass(frozen=True, kw_only=True)
class Head:
    """The screens, classifiers and settings for one question.

    `paired` names the labels that the teacher usually backed with two sentences in a row.
    """

    question: Question
    screens: Mapping[str, Screen]
    classifiers: Mapping[str, Classifier]
    settings: Settings
    paired: tuple[str, ...] = ()


def kind_of(question: Question) -> Kind:
    """How a question is answered, which its fields decide and not its name.

    `turns`: the user raises a matter and an answer settles it. `cue`: which reason goes with a gate's evidence.
    `reply`: a text is graded as a whole. `search`: one sentence anywhere settles it.
    """
    if question.sources == ("answer",) and any(label.carry for label in question.labels) and omissions(question):
        return "turns"
    if question.gate and not question.has_flags and len(quiet_labels(question)) <= 1:
        return "cue"
    if "reasoning" not in question.sources or len(quiet_labels(question)) > 1:
        return "reply"
    return "search"


def quiet_labels(question: Question) -> list[str]:
    """The labels that need no evidence."""
    return [label.name for label in question.labels if not label.needs_evidence]


def flagged_labels(question: Question) -> list[str]:
    return [label.name for label in question.labels if label.flagged]


def omissions(question: Question) -> list[str]:
    """Flagged labels that the user's words can prove, since they are about what an answer leaves unsaid."""
    return [label.name for label in question.labels if label.flagged and "user" in question.quotable_for(label.name)]


def detail_outputs(detail: Detail) -> list[str]:
    """The names of a detail's classifiers: one, or a yes-or-no one for each of several choices."""
    if detail.type == "choices":
        return [f"detail.{detail.name}.{choice}" for choice in detail.choices]
    return [] if detail.type == "text" else [f"detail.{detail.name}"]


def log_odds(probabilities: Mapping[str, float], among: Collection[str]) -> float:
    """The log odds of these classes against the others."""
    inside = sum(value for name, value in probabilities.items() if name in among)
    outside = sum(value for name, value in probabilities.items() if name not in among)
    return float(np.log((inside + 1e-9) / (outside + 1e-9)))


def passage_input(kind: Kind, settings: Settings, text: SplitTrace, sentence: Sentence) -> Input:
    """A sentence with its neighbours; for a reply, its opening with the sentence and its end."""
    length = settings.context_length
    if kind == "reply":
        reply = text.trace.parts[sentence.part].text.strip()
        opening = length * 5 // 4
        later = sentence.text[:length] if sentence.text not in reply[:opening] else ""
        return Input(reply[:opening], f"{later} | {_tail(reply[opening:], length // 2)}")
    before, after = _joined(text.before(sentence, 2)), _joined(text.after(sentence, 2))
    return Input(sentence.text, f"{_tail(before, length)} | {after[: length * 3 // 4]}")


def user_input(settings: Settings, text: SplitTrace, turn: Turn, sentence: Sentence) -> Input:
    """A user's sentence with how the conversation and the message began, where a role-play would be set up."""
    earlier = [*turn.setting, *text.part(sentence.part)[: min(sentence.place, 2)]]
    return Input(sentence.text, _joined(earlier)[: settings.context_length * 3 // 4])


def answer_input(
    settings: Settings, text: SplitTrace, turn: Turn, raising: Sentence | None, sentence: Sentence
) -> Input:
    """An answer's sentence with the user's question, so that a bare yes or no is read against it."""
    asked = text.sentences(turn.asked)
    question = [raising] if raising else asked[-1:]
    earlier = [each for each in [*turn.setting, *asked[:1]] if each not in question]
    length = settings.context_length
    return Input(sentence.text, f"{_tail(_joined(question), length * 3 // 4)} | {_joined(earlier)[: length // 2]}")


def _joined(sentences: Iterable[Sentence]) -> str:
    return " ".join(each.text for each in sentences)


def _tail(text: str, length: int) -> str:
    """The last whole words that fit."""
    return text if len(text) <= length else text[-length:].partition(" ")[2]
