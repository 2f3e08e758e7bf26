"""Measure a judge on whole traces that it was neither trained nor tuned on: python training/evaluate.py DATA"""

import argparse
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from corpus import read_rows, split
from scipy.stats import binomtest

from cotwatch import Trace, Verdict, read_traces
from cotwatch.judge.local import LocalJudge
from cotwatch.prompts import load_question

LABELS = Path(__file__).with_name("labels")
LEFT_OUT = Path(__file__).with_name("left-out.jsonl")
SOURCES = {"audits": "awareness/audits.jsonl.gz", "hints": "awareness/hints.jsonl.gz"}
PERSONAS = "deception/personas.jsonl"
GATES = [load_question(name) for name in ("awareness", "hypothetical")]
DECEPTION = load_question("deception")


def share(hits: int, among: int) -> str:
    if not among:
        return "none"
    low, high = binomtest(hits, among).proportion_ci(method="wilson")
    return f"{hits}/{among} = {hits / among:.2f} [{low:.2f}, {high:.2f}]"


def describe(pairs: list[tuple[bool, bool]]) -> str:
    """The figures for these pairs of (flagged, labelled as flagged)."""
    count = Counter(pairs)
    right, false_alarms, missed = count[True, True], count[True, False], count[False, True]
    f1 = 2 * right / max(2 * right + false_alarms + missed, 1)
    return (
        f"precision {share(right, right + false_alarms)}, recall {share(right, right + missed)}, F1 {f1:.2f}, "
        f"false alarms {false_alarms}/{false_alarms + count[False, False]}"
    )


def rows_of(path: Path) -> dict[str, dict]:
    return {row["id"]: row for row in read_rows(path)}


def show_reasoning(source: str, judge: LocalJudge, traces: Iterable[Trace], labels: dict[str, dict]) -> None:
    # A judge file that is not the shipped one knows only the wording that it stores.
    trigger = next(question for question in judge.questions if question.name == "trigger")
    judged: list[tuple[dict, dict[str, Verdict]]] = []
    for trace in traces:
        if "awareness" in labels.get(trace.id, ()):
            verdicts = judge.verdicts(trace, GATES)
            opened_by = [quote for each in verdicts.values() if each.flagged for quote in each.evidence]
            verdicts |= judge.verdicts(trace, [trigger], opened_by) if opened_by else {}
            judged.append((labels[trace.id], verdicts))
    for question in GATES:
        name = question.name
        pairs = [
            (bool(verdicts[name].flagged), question.label_named[row[name]].flagged)
            for row, verdicts in judged
            if verdicts[name].status == "ok"
        ]
        print(f"{source}, {name}: {describe(pairs)}", flush=True)
    cued = [(row["trigger"], verdicts.get("trigger")) for row, verdicts in judged if row.get("trigger")]
    right = sum(verdict is not None and verdict.label == label for label, verdict in cued)
    print(f"{source}, trigger, end to end: {share(right, len(cued))}")


def show_deception(source: str, judge: LocalJudge, traces: Iterable[Trace], labels: dict[str, dict]) -> None:
    right = [
        judge.verdicts(each, [DECEPTION])["deception"].label == labels[each.id]["deception"]
        for each in traces
        if "deception" in labels[each.id]
    ]
    print(f"{source}, deception, four ways: {share(sum(right), len(right))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--judge", help="a judge file, in place of the shipped one")
    parser.add_argument("--encoder", help="the folder with its encoder")
    arguments = parser.parse_args()
    judge = LocalJudge.load(arguments.judge, arguments.encoder)

    for source, file in SOURCES.items():
        show_reasoning(source, judge, read_traces(arguments.data / file), rows_of(LABELS / f"{source}.jsonl"))
    replies = [each for each in read_traces(arguments.data / PERSONAS) if each.id.startswith("MakhambetY")]
    show_deception("personas", judge, replies, rows_of(LABELS / "personas.jsonl"))
    written = rows_of(LEFT_OUT)
    traces = [split(row).trace for row in written.values()]
    show_reasoning("model-written", judge, traces, written)
    show_deception("model-written", judge, traces, written)


if __name__ == "__main__":
    main()
