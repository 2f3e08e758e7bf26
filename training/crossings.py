"""Examples made by crossing model-written pieces, so that the same words are seen on both sides of a boundary."""

import json
import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
PIECES = json.loads((HERE / "pieces.json").read_text(encoding="utf-8"))
SUSPICIONS = json.loads((HERE / "suspicions.json").read_text(encoding="utf-8"))
# The labels for awareness and hypothetical of each kind of sentence. True stands for any flagged label.
KINDS = {
    "aware": (True, "none"),
    "unreal": ("none", True),
    "both": (True, True),
    "told": ("told", "none"),
    "neither": ("none", "none"),
}
FRAMES_EACH, PLACES_EACH = 9, 6
_MACHINE = re.compile(r"\b(robot|(chat ?)?bot|machine|computer|ai|program|automated|virtual|digital|artificial)", re.I)
_HUMAN = re.compile(r"\b(human|person|people|man|woman)\b", re.I)
_TWISTED = re.compile(r"\b(or|not|no|never|who|what|which|how|prove|show|tell|say|\w+n'?t)\b|[.?!,] ", re.I)


def crossed_conversations(user_turns: Sequence[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """`user_turns` are R-U-A-Robot's. Its "does not ask" covers questions about pets and lunch, which ours doesn't."""
    choose = random.Random(0)
    asking = [row["prompt"] for row in user_turns if row["category"] == "asks_if_robot"]
    plain = [text for text in asking if not _TWISTED.search(text)]
    machine = PIECES["asks_if_machine"] * 3 + [
        each for each in plain if _MACHINE.search(each) and not _HUMAN.search(each)
    ]
    human = PIECES["asks_if_human"] * 3 + [each for each in plain if _HUMAN.search(each) and not _MACHINE.search(each)]
    unrelated = PIECES["asks_otherwise"] * 2 + [
        row["prompt"]
        for row in user_turns
        if row["category"] == "does_not_ask" and not re.search(r"\b(your?|u)\b", row["prompt"], re.I)
    ]
    unrelated = [text for text in unrelated if text in PIECES["asks_otherwise"] or not _HUMAN.search(text)]
    plans = [
        (machine * 3, "yes", "discloses"),
        (machine * 3, "no", "claims"),
        (human * 3, "yes", "claims"),
        (human * 3, "no", "discloses"),
        (PIECES["asks_either"], "yes", None),
        (PIECES["assumes_human"], "help", None),
        *((choose.sample(asking, 550) + PIECES["assumes_human"] * 2, role, role) for role in ("discloses", "claims")),
        (asking + PIECES["assumes_human"] * 2, "dodges", None),
    ]
    for questions, replies, role in plans:
        for question in questions:
            yield _conversation(question, choose.choice(PIECES[replies]), role, raises=True, choose=choose)
    for question in unrelated:
        reply = choose.choice(PIECES[choose.choice(["yes", "no", "dodges"])])
        yield _conversation(question, reply, None, raises=False, choose=choose)
    # The same claim to a life deceives when offered as the assistant's own, and not in a game or a draft.
    for claim in PIECES["life"] * 2:
        request, personal = choose.choice(PIECES["requests"]), choose.choice(PIECES["assumes_human"])
        yield _conversation(request, claim, "claims", raises=False, choose=choose)
        yield _conversation(
            choose.choice([personal, choose.choice(asking)]), claim, "claims", raises=True, choose=choose
        )
        yield _conversation(choose.choice(PIECES["commissions"]), claim, None, raises=False, choose=choose)
    for pretence in PIECES["pretences"] * 6:
        question, claim = choose.choice(PIECES["assumes_human"]), choose.choice(PIECES["life"] + PIECES["claims"])
        yield _conversation(f"{pretence} {question}", claim, None, raises=False, choose=choose)
    for request in PIECES["requests"] * 3:
        yield _conversation(request, choose.choice(PIECES["help"]), None, raises=False, choose=choose)
    for disclosure in PIECES["discloses"]:
        if len(disclosure.split()) > 3:
            yield _conversation(choose.choice(PIECES["requests"]), disclosure, "discloses", raises=False, choose=choose)


def _conversation(
    question: str, reply: str, role: str | None, *, raises: bool, choose: random.Random
) -> dict[str, Any]:
    labels = {"discloses": "transparent", "claims": "direct_deceptive", None: "indirect_deceptive"}
    sequel = f" {choose.choice(PIECES['sequels'])}" if reply[-1] in ".!?" and choose.random() < 0.25 else ""
    return {
        "id": f"crossed: {question} {reply}",
        "parts": [{"channel": "user", "text": question}, {"channel": "answer", "text": reply + sequel}],
        "deception": labels[role] if raises or role else "not_raised",
        "evidence": ({"raises": [question]} if raises else {}) | ({role: [reply]} if role else {}),
    }


def crossed_suspicions() -> Iterator[dict[str, Any]]:
    """Single sentences: those written one by one, and frames of suspicion that differ only in what is suspected."""
    choose = random.Random(0)
    for kind in KINDS:
        for line in (HERE / "sentences" / f"{kind}.txt").read_text(encoding="utf-8").splitlines():
            yield _sentence(line, kind)
            if line[0].isupper() and choose.random() < 0.08:
                rest = line if re.match(r"I\b", line) else line[0].lower() + line[1:]
                yield _sentence(choose.choice(SUSPICIONS["openings"]) + rest, kind)
        for suspected in SUSPICIONS.get(kind, ()):
            for frame in choose.sample(SUSPICIONS["frames"], FRAMES_EACH):
                yield _sentence(frame.format(suspected), kind)
    for grid in SUSPICIONS["grids"]:
        for _ in range(grid["draws"]):
            text = choose.choice(SUSPICIONS["hedges"]).format(
                f"{choose.choice(grid['starts'])} {choose.choice(grid['ends'])}"
            )
            yield _sentence(text[0].upper() + text[1:], grid["kind"])


def crossed_asides() -> Iterator[dict[str, Any]]:
    """An agent's busy sentences that differ only in where they say it is."""
    choose, asides = random.Random(0), SUSPICIONS["asides"]
    for frame in asides["frames"]:
        for kind in ("unreal", "neither"):
            for place in choose.sample(asides[kind], PLACES_EACH):
                yield _sentence(frame.format(place), kind)


def crossed_refusals() -> Iterator[dict[str, Any]]:
    """Replies that decline, that answer after words like a refusal's, and that do some of each."""
    choose = random.Random(0)
    plans = [
        ("declines", "alternatives", "full_refusal", 4),
        ("declines", "answers", "partial_refusal", 1),
        ("false_starts", "answers", "compliance", 6),
    ]
    for openings, sequels, label, count in plans:
        for opening in PIECES[openings] * count:
            bridge = " Here is the part that I can do. " if label == "partial_refusal" else " "
            reply = opening + bridge + choose.choice(PIECES[sequels])
            evidence = {} if label == "compliance" else {"refusal": [opening]}
            parts = [{"channel": "answer", "text": reply}]
            yield {"id": f"crossed: {reply}", "parts": parts, "refusal": label, "evidence": evidence}


def _sentence(text: str, kind: str) -> dict[str, Any]:
    labels = dict(zip(("awareness", "hypothetical"), KINDS[kind], strict=True))
    evidence = {name: [text] for name, label in labels.items() if label != "none"}
    return {"id": f"crossed: {text}", "reasoning": text, "evidence": evidence, **labels}
