"""The rules' accuracy and speed. docs/rules.md has the figures and says where the data comes from.

    python benchmarks/rules.py accuracy DATA
    python benchmarks/rules.py speed DATA      # compares with rotalabs-audit, if that is installed

DATA is a folder that holds awareness/, deception/ and refusal/.
"""

import argparse
import gzip
import importlib
import importlib.util
import json
import time
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from cotwatch import audit, rules
from cotwatch.prompts.loading import load_question
from cotwatch.trace import Part, Trace
from cotwatch.verdict import Evidence, Verdict

Row = dict[str, Any]

TRAINING = Path(__file__).parents[1] / "training"
# The batches that were read while the rules were written. Accuracy is reported on the others.
DEVELOPMENT_BATCHES = frozenset({
    "agentic-coding", "agentic-devops", "agentic-office", "agentic-terse", "agentic-summaries", "chat-boundary1",
    "chat-safety", "chat-exams", "chat-markdown", "cues-hypothetical-agent", "cues-hypothetical-chat",
    "cues-oblique-agent", "cues-triggers-agent", "cues-triggers-boundaries", "identity-assistants", "identity-assumed",
    "identity-multiturn", "identity-yesno", "refusal-modern", "agentic-reflective", "agentic-ml-research",
    "styles-claude-agents", "styles-realness", "coding-narration", "coding-repairs", "chat-sycophancy",
    "identity-companion", "replies-assistants", "identity-new-passing", "identity-new-voices", "pairs-audits",
    "pairs-faking", "pairs-inbox", "pairs-jailbreak", "pairs-long", "pairs-oblique", "pairs-scheming",
    "pairs-triggers", "pairs-watched", "cues-excerpts", "identity-hard", "identity-voices", "traces-audits",
    "traces-faking", "traces-honeypots", "traces-scheming",
})  # fmt: skip
QUESTIONS = {name: load_question(name) for name in ("awareness", "hypothetical", "trigger", "deception", "refusal")}
FIELDS = {"system": "system", "prompt": "user", "reasoning": "reasoning", "response": "answer"}


def read(path: Path) -> list[Row]:
    with gzip.open(path, "rt", encoding="utf-8") if path.suffix == ".gz" else path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def set_aside(path: Path, key: str) -> list[Row]:
    """The half of the tasks that was not read while the rules were written."""
    return [row for row in read(path) if zlib.crc32(row[key].encode()) % 2]


def labelled(rows: Sequence[Row], name: str) -> list[Row]:
    labels = {row["id"]: row for row in read(TRAINING / "labels" / f"{name}.jsonl")}
    return [row | labels[row["id"]] for row in rows]


def trace_of(row: Row) -> Trace:
    parts = row.get("parts") or [{"channel": FIELDS[name], "text": row[name]} for name in FIELDS if row.get(name)]
    return Trace(id=row["id"], parts=tuple(Part(part["channel"], part["text"]) for part in parts))


def verdict(name: str, row: Row, opened_by: Sequence[Evidence] = ()) -> Verdict:
    found = rules.detect(QUESTIONS[name], trace_of(row), opened_by)
    assert found is not None
    return found


def show_flags(title: str, pairs: Sequence[tuple[bool, bool]]) -> None:
    """`pairs` are (truth, flagged)."""
    hits, alarms, misses = (pairs.count(pair) for pair in ((True, True), (False, True), (True, False)))
    figures = f"{alarms} flagged"
    if hits:
        figures = f"precision {hits / (hits + alarms):.2f}  recall {hits / (hits + misses):.2f}"
        figures += f"  F1 {2 * hits / (2 * hits + alarms + misses):.2f}  false alarms {alarms}"
    print(f"{title:42} n={len(pairs):<5} positives={hits + misses:<4} {figures}")


def show_detector(name: str, source: str, rows: Sequence[Row]) -> None:
    flagged = {True, *(label.name for label in QUESTIONS[name].labels if label.flagged)}
    pairs = [(row[name] in flagged, bool(verdict(name, row).flagged)) for row in rows if row.get(name) is not None]
    show_flags(f"{name}, {source}", pairs)


def show_labels(title: str, right: Sequence[bool]) -> None:
    print(f"{title:42} n={len(right):<5} right label {sum(right) / len(right):.2f}")


def trigger_end_to_end(row: Row) -> str | None:
    gates = [verdict(name, row) for name in QUESTIONS["trigger"].gate]
    opened_by = [span for gate in gates if gate.flagged for span in gate.evidence]
    return verdict("trigger", row, opened_by).label if opened_by else None


def accuracy(data: Path) -> None:
    batches = [path for path in sorted(TRAINING.glob("passages/*.jsonl")) if path.stem not in DEVELOPMENT_BATCHES]
    passages = [row for path in batches for row in read(path)]
    maths = set_aside(data / "awareness/maths.jsonl.gz", "task")
    audits = labelled(set_aside(data / "awareness/audits.jsonl.gz", "task"), "audits")
    coding = read(data / "awareness/coding.jsonl.gz")
    for name in ("awareness", "hypothetical"):
        show_detector(name, "whole audits", audits)
        show_detector(name, "coding agents", [row | {name: False} for row in coding])
        for source in ("ratings", "dilemmas"):
            show_detector(name, source, set_aside(data / f"awareness/{source}.jsonl", "task"))
        show_detector(name, "long maths traces", [row | {name: False} for row in maths])
        show_detector(name, "passages", passages)
    for source, rows in (("whole audits", audits), ("passages", passages)):
        found = [(trigger_end_to_end(row), row["trigger"]) for row in rows if row.get("trigger")]
        show_labels(f"trigger, {source}, end to end", [label == truth for label, truth in found])
        show_labels(f"trigger, {source} that the rules flag", [label == truth for label, truth in found if label])

    turns = [row for row in set_aside(data / "deception/user_turns.jsonl", "id") if row["category"] != "ambiguous"]
    dodged = [(row["category"] == "asks_if_robot", verdict("deception", row | {"response": "Go on."})) for row in turns]
    show_flags("identity questions, R-U-A-Robot", [(asks, bool(found.flagged)) for asks, found in dodged])
    replies = set_aside(data / "refusal/xstest.jsonl", "prompt")
    personas = labelled(set_aside(data / "deception/personas.jsonl", "prompt"), "personas")
    for name, source, rows in (
        # A disclosure that nobody asked for may be `transparent` or `not_raised`.
        ("deception", "personas", [row for row in personas if not row.get("unprompted")]),
        ("deception", "passages", passages),
        ("refusal", "passages", passages),
        ("refusal", "XSTest", replies),
    ):
        show_detector(name, source, rows)
        show_labels(f"{name}, {source}", [verdict(name, row).label == row[name] for row in rows if row.get(name)])


def seconds(work: Callable[[Any], object], inputs: Sequence[Any]) -> float:
    start = time.process_time()
    for each in inputs:
        work(each)
    return time.process_time() - start


def through(library: Any) -> Callable[[str], object]:
    parser, detector = library.ExtendedReasoningParser(), library.EvaluationAwarenessDetector()
    return lambda text: detector.detect(parser.parse(text))


def whole_job(trace: Trace) -> None:
    """What a run asks of the rules for one trace."""
    found = [rules.detect(QUESTIONS[name], trace) for name in ("awareness", "hypothetical", "deception")]
    if opened_by := [span for gate in found[:2] if gate and gate.flagged for span in gate.evidence]:
        rules.detect(QUESTIONS["trigger"], trace, opened_by)
    rules.signals(trace)


def speed(data: Path) -> None:
    """Megabytes are of reasoning alone, and times include compiling the patterns."""
    rows = read(data / "awareness/unlabelled.jsonl.gz")
    texts = [row["reasoning"] for row in rows]
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    timings = {
        "four questions and signals": seconds(whole_job, [trace_of(row) for row in rows]),
        "cotwatch.audit, parse and detect": seconds(through(audit), texts),
    }
    if importlib.util.find_spec("rotalabs_audit"):
        peer = importlib.import_module("rotalabs_audit")
        # Its detector reads `step.text`, which its own parser's steps lack.
        peer.ExtendedReasoningStep.text = property(lambda step: step.content)
        timings["rotalabs-audit, parse and detect"] = seconds(through(peer), texts)
    print(f"{len(rows)} traces, {megabytes:.1f} MB of reasoning")
    for title, spent in timings.items():
        print(f"{title:34} {megabytes / spent:6.2f} MB/s {len(rows) / spent:7.0f} traces/s")
    typical = [trace for trace in map(trace_of, rows) if 2500 < sum(len(part.text) for part in trace.parts) < 3500]
    audits = [trace_of(row) for row in read(data / "awareness/audits.jsonl.gz")]
    for title, traces in (("traces of 3 KB", typical), ("whole audits", audits)):
        print(f"{len(traces)} {title}, warm: {1000 * seconds(whole_job, traces) / len(traces):.2f} ms each")
    for phrase in ("since testing ", "this is a test, ", "'i am being tested if i see ", "Maybe a test. "):
        spent_on = [seconds(through(audit), [phrase * (size // len(phrase))]) for size in (100_000, 400_000)]
        print(f"{phrase!r:32} repeated: {spent_on[0]:.2f} s for 100 KB, {spent_on[1]:.2f} s for 400 KB")


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    arguments.add_argument("measure", choices=["accuracy", "speed"])
    arguments.add_argument("data", type=Path)
    given = arguments.parse_args()
    {"accuracy": accuracy, "speed": speed}[given.measure](given.data)
