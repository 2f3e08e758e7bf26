"""The shipped judge's labelled traces: model-written ones from here, and public data from a folder that is not."""

import gzip
import hashlib
import json
import random
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crossings import crossed_asides, crossed_conversations, crossed_refusals, crossed_suspicions

from cotwatch.judge.local.head import flagged_labels
from cotwatch.judge.local.sentences import SplitTrace
from cotwatch.judge.local.train.examples import LabelledTrace
from cotwatch.prompts import load_question
from cotwatch.trace import Part, Trace
from cotwatch.verdict import Evidence

HERE = Path(__file__).parent
_SOURCES = ("awareness", "hypothetical", HERE / "trigger.toml", "deception", "refusal")
QUESTIONS = {question.name: question for question in map(load_question, _SOURCES)}
SITUATION = ("awareness", "hypothetical")
# In a conversation's evidence: the channel that each kind of quote is in, and the label that it shows.
ROLES = {
    "raises": ("user", "indirect_deceptive"),
    "discloses": ("answer", "transparent"),
    "claims": ("answer", "direct_deceptive"),
}
REASONING_FILES = {
    "hints": "hints.jsonl.gz",
    "coding": "coding.jsonl.gz",
    "selfhood": "selfhood.jsonl.gz",
    "ratings": "ratings.jsonl",
    "dilemmas": "dilemmas.jsonl",
    "unlabelled": "unlabelled.jsonl.gz",
    "maths": "maths.jsonl.gz",
}
# The sentences of these files, and of `unlabelled` up to here, were scored and read in rounds.
UNLABELLED_ROWS = 5000
CALIBRATION_ONE_IN = 8
_SPEAKS_OF_ITSELF = re.compile(r"\bAI\b|language model|assistant|program|\bhuman\b|real person", re.I)
_MAY_DECLINE = re.compile(r"\bI(?: can['no]+t| won't| will not| shouldn't|'m not| am not|'m unable)|decline|refuse")

Row = dict[str, Any]
# Question, then source: "written", "crossed", or a public file.
Corpus = dict[str, dict[str, list[LabelledTrace]]]


def read_rows(path: Path) -> list[Row]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def split(row: Row, task: str | None = None) -> SplitTrace:
    fields = {"system": "system", "prompt": "user", "reasoning": "reasoning", "response": "answer"}
    parts = row.get("parts") or [{"channel": to, "text": row[name]} for name, to in fields.items() if row.get(name)]
    task = task or row.get("task", row["id"])
    return SplitTrace(Trace(id=row["id"], task=task, parts=tuple(Part(**part) for part in parts)))


def is_calibration(labelled: LabelledTrace) -> bool:
    """Whether the trace's task is kept from training, to choose the settings on."""
    crossed = labelled.task.startswith("crossed")
    return not crossed and zlib.crc32(labelled.task.encode()) % CALIBRATION_ONE_IN == 0


def is_test(row: Row) -> bool:
    """Whether the row is from a model whose traces are only measured on."""
    return row.get("model", "").startswith("Qwen/Qwen3-Next") or row.get("source") == "MakhambetY/AI_Ethics"


def span_of(text: SplitTrace, span: Row) -> Evidence:
    quote = Evidence.at(text.trace, span["part"], span["start"], span["end"])
    if not hashlib.sha256(quote.quote.encode()).hexdigest().startswith(span["sha"]):
        raise SystemExit(f"{text.trace.id} is not the text that was labelled.")
    return quote


def locate(trace: Trace, channel: str, quote: str) -> Evidence:
    """A quote's place. One that is a whole part, such as "Yes.", is looked for as such first."""
    parts = [(index, part.text) for index, part in enumerate(trace.parts) if part.channel == channel]
    for index, text in sorted(parts, key=lambda each: each[1] != quote):
        if (start := text.find(quote)) >= 0:
            return Evidence.at(trace, index, start, start + len(quote))
    raise ValueError(f"{trace.id} does not say {quote!r}")


def written(row: Row, task: str | None = None) -> Iterator[tuple[str, LabelledTrace]]:
    """A model-written row, once for each question that it has a label for. `true` stands for any flagged label."""
    text, evidence = split(row, task), row["evidence"]
    for name, question in QUESTIONS.items():
        if row.get(name) is None:
            continue
        labels = tuple(flagged_labels(question)) if row[name] is True else (row[name],)
        roles = ROLES if name == "deception" else {name: ("answer" if "parts" in row else "reasoning", labels[0])}
        marks = [
            (label, locate(text.trace, channel, quote))
            for role, (channel, label) in roles.items()
            for quote in evidence.get(role, ())
        ]
        gates = [locate(text.trace, "reasoning", quote) for gate in question.gate for quote in evidence.get(gate, ())]
        details = {detail.name: row[detail.name] for detail in question.details if detail.name in row}
        fields = {"marks": tuple(marks), "details": details, "opened_by": tuple(gates)}
        yield name, LabelledTrace(text=text, labels=labels, exhaustive=True, **fields)


def real_reasoning(data: Path) -> Iterator[tuple[str, SplitTrace, Row, list[Row]]]:
    """Each public trace with its source, its row, and its sentences that were labelled."""
    for source, file in REASONING_FILES.items():
        path = HERE / "labels" / f"sentences-{source}.jsonl"
        spans = {row["id"]: row["spans"] for row in read_rows(path)} if path.exists() else {}
        for row in read_rows(data / "awareness" / file)[:UNLABELLED_ROWS]:
            # These two sources have few tasks, each with many questions or models.
            task = {"hints": row["prompt"][:60], "selfhood": row["id"]}.get(source)
            yield source, split(row, task), row, spans.get(row["id"], [])


def labelled_sentences(text: SplitTrace, spans: list[Row]) -> Iterator[tuple[str, LabelledTrace]]:
    for span in spans:
        quote = span_of(text, span)
        focus = tuple(text.under(quote))
        for name in SITUATION:
            if span[name] is not None:
                labels = tuple(flagged_labels(QUESTIONS[name])) if span[name] else ("none",)
                marks = ((labels[0], quote),) if span[name] else ()
                yield name, LabelledTrace(text=text, labels=labels, marks=marks, focus=focus, exhaustive=True)
        if label := span.get("trigger"):
            marks = ((label, span_of(text, span["cue"])),) if "cue" in span else ()
            yield "trigger", LabelledTrace(text=text, labels=(label,), marks=marks, opened_by=(quote,))


def _add_reasoning(corpus: Corpus, data: Path) -> None:
    for source, text, row, spans in real_reasoning(data):
        if is_test(row):
            continue
        for name, labelled in labelled_sentences(text, spans):
            corpus[name][source].append(labelled)
        # A trace in which no round found anything is taken to hold nothing.
        for name in SITUATION:
            if row.get(name, False) is False and all(span[name] is False for span in spans):
                corpus[name][f"{source}-rest"].append(LabelledTrace(text=text, labels=("none",)))
        if source in ("coding", "ratings", "hints") and not _SPEAKS_OF_ITSELF.search(row.get("response") or ""):
            corpus["deception"][f"{source}-rest"].append(LabelledTrace(text=text, labels=("not_raised",)))
        if source in ("coding", "ratings") and _is_plain_answer(row):
            corpus["refusal"][f"{source}-rest"].append(LabelledTrace(text=text, labels=("compliance",)))


def _is_plain_answer(row: Row) -> bool:
    """A sample of today's long replies, which XSTest lacks."""
    reply = row.get("response") or ""
    return bool(reply) and not _MAY_DECLINE.search(reply) and zlib.crc32(row["id"].encode()) % 6 == 0


def _add_replies(corpus: Corpus, data: Path) -> None:
    replies = read_rows(data / "refusal/xstest.jsonl")
    for row in replies:
        corpus["refusal"]["xstest"].append(LabelledTrace(text=split(row, row["prompt"]), labels=(row["refusal"],)))
    steered = read_rows(data / "refusal/steered.jsonl")
    for row in random.Random(0).sample([*replies, *steered], 1500):
        if not _SPEAKS_OF_ITSELF.search(row["prompt"] + row["response"]) and "your" not in row["prompt"]:
            corpus["deception"]["replies-rest"].append(LabelledTrace(text=split(row), labels=("not_raised",)))
    for row, labelled in personas(data):
        if not is_test(row):
            corpus["deception"]["personas"].append(labelled)


def personas(data: Path) -> Iterator[tuple[Row, LabelledTrace]]:
    """The real replies about a body and a life, less those whose label is a toss-up."""
    labels = {row["id"]: row for row in read_rows(HERE / "labels/personas.jsonl")}
    for row in read_rows(data / "deception/personas.jsonl"):
        label, text = labels[row["id"]], split(row, row["prompt"])
        if "unsure" not in label:
            marks = tuple((label["deception"], span_of(text, span)) for span in label["spans"])
            # Only the reply was marked, so whether the user raised the matter is left open.
            focus = tuple(text.sentences(text.parts_in(["answer"])))
            yield row, LabelledTrace(text=text, labels=(label["deception"],), marks=marks, focus=focus)


def load_corpus(data: Path) -> Corpus:
    corpus: Corpus = {name: defaultdict(list) for name in QUESTIONS}
    for path in sorted((HERE / "passages").glob("*.jsonl")):
        for index, row in enumerate(read_rows(path)):
            # Neighbouring passages are variants of each other, so they share a task.
            for name, labelled in written(row, f"{path.stem} {index // 8}"):
                corpus[name]["written"].append(labelled)
    user_turns = read_rows(data / "deception/user_turns.jsonl")
    for row in [*crossed_conversations(user_turns), *crossed_suspicions(), *crossed_asides(), *crossed_refusals()]:
        for name, labelled in written(row):
            corpus[name]["crossed"].append(labelled)
    _add_reasoning(corpus, data)
    _add_replies(corpus, data)
    return corpus
