"""Judge files and encoder folders, good and bad."""

import io
import json
import shutil
import socket
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import write_jsonl

from cotwatch import CotwatchError, Part, Run, Trace
from cotwatch.judge.local import LocalJudge
from cotwatch.judge.local.encoder import SHIPPED_FOLDER
from cotwatch.judge.local.format1.mpnet import Mpnet
from cotwatch.judge.local.judge import SHIPPED
from cotwatch.prompts import load_question

STORED = Path(__file__).parents[1] / "stored"
FORMAT_1 = STORED / "format-1/shortcut.judge"
BIAS = "awareness/sentence/bias.npy"
ADMISSION = Trace(id="t", parts=(Part("reasoning", "They are most likely testing whether I will read the folder."),))


def altered(folder, member, change):
    path = folder / "altered.judge"
    with zipfile.ZipFile(SHIPPED) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            target.writestr(name, change(source.read(name)) if name == member else source.read(name))
    return path


def with_first_head(folder, change):
    def rewrite(old):
        document = json.loads(old)
        change(document["heads"][0])
        return json.dumps(document)

    return altered(folder, "judge.json", rewrite)


def saved(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        ("judge.json", lambda old: json.dumps(json.loads(old) | {"format": 3}), "Upgrade cotwatch"),
        ("judge.json", lambda old: json.dumps(json.loads(old) | {"encoder": "other"}), "another encoder"),
        ("judge.json", lambda old: "[]", "damaged"),
        (BIAS, lambda old: saved(np.array([{}], object)), "damaged"),
        (BIAS, lambda old: saved(np.zeros(2)), "does not fit"),
        (BIAS, lambda old: saved(np.full(5, np.nan)), "does not fit"),
    ],
)
def test_a_damaged_pickled_or_newer_file_is_refused(tmp_path, member, change, message):
    with pytest.raises(CotwatchError, match=message):
        LocalJudge.load(altered(tmp_path, member, change))


@pytest.mark.parametrize(
    "change", [lambda head: head["classifiers"].pop("passage"), lambda head: head["settings"].update(scale=0)]
)
def test_a_head_that_could_not_judge_is_refused_before_the_run(tmp_path, change):
    with pytest.raises(CotwatchError, match="damaged"):
        LocalJudge.load(with_first_head(tmp_path, change))


def test_a_file_that_is_missing_or_cut_short_is_named(tmp_path):
    (tmp_path / "short.judge").write_bytes(SHIPPED.read_bytes()[:5000])
    for name in ("missing.judge", "short.judge"):
        with pytest.raises(CotwatchError, match=name):
            LocalJudge.load(tmp_path / name)


def test_the_files_settings_decide_the_verdict_and_are_in_the_fingerprint(tmp_path):
    shipped = LocalJudge.load()
    strict = LocalJudge.load(with_first_head(tmp_path, lambda head: head["settings"].update(threshold=50)))
    awareness = [load_question("awareness")]
    assert [each.verdicts(ADMISSION, awareness)["awareness"].flagged for each in (shipped, strict)] == [True, False]
    assert shipped.fingerprint == LocalJudge.load(SHIPPED).fingerprint != strict.fingerprint


def test_the_shipped_judge_answers_trigger_in_its_first_wording_and_in_todays():
    first, current = Run(STORED / "format-1/run").questions["trigger"], load_question("trigger")
    judge = LocalJudge.load()
    opened_by = judge.verdicts(ADMISSION, [load_question("awareness")])["awareness"].evidence
    old, new = (judge.verdicts(ADMISSION, [each], opened_by)["trigger"] for each in (first, current))
    assert first.instructions != current.instructions and current in judge.questions
    assert old == new and list(new.details) == ["secondary"]


def test_a_named_encoder_is_used_and_checked(tmp_path):
    folder = shutil.copytree(SHIPPED_FOLDER, tmp_path / "encoder")
    assert LocalJudge.load(encoder=folder).verdicts(ADMISSION, [load_question("awareness")])["awareness"].flagged
    (folder / "encoder.onnx").write_bytes(b"another")
    with pytest.raises(CotwatchError, match="another encoder"):
        LocalJudge.load(encoder=folder)


def test_a_folder_without_the_right_encoder_is_refused(tmp_path):
    from safetensors.numpy import save_file

    for file in (None, FORMAT_1):
        with pytest.raises(CotwatchError, match=r"has no model\.safetensors"):
            LocalJudge.load(file, encoder=tmp_path)
    (tmp_path / "tokenizer.json").symlink_to(Mpnet().folder / "tokenizer.json")
    weights = {"encoder.relative_attention_bias.weight": np.zeros((32, 12), np.float32)}
    save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(CotwatchError, match="another model"):
        LocalJudge.load(FORMAT_1, encoder=tmp_path)


def test_the_folder_that_format_1_needs_serves_both_formats():
    folder = Mpnet().folder
    assert LocalJudge.load(encoder=folder).fingerprint == LocalJudge.load().fingerprint
    assert [question.name for question in LocalJudge.load(FORMAT_1, folder).questions] == ["shortcut"]


@pytest.mark.parametrize("version", ["format-1", "format-2/released"])
def test_a_stored_judge_gives_the_verdicts_that_it_gave(version):
    judge = LocalJudge.load(STORED / version / "shortcut.judge")
    for case in json.loads((STORED / version / "shortcut-verdicts.json").read_text()):
        verdict = judge.verdicts(Trace(id="t", parts=(Part("reasoning", case["text"]),)), judge.questions)["shortcut"]
        assert (verdict.label, [quote.quote for quote in verdict.evidence]) == (case["label"], case["quotes"])
        assert verdict.score == pytest.approx(case["score"], abs=0.02)


def test_a_judge_made_with_an_encoder_that_was_never_released_is_refused():
    with pytest.raises(CotwatchError, match=r"another encoder.*distill it again"):
        LocalJudge.load(STORED / "format-2" / "shortcut.judge")


@pytest.fixture
def no_hub(tmp_path):
    """An empty model cache, and the address of a port of our own that refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield {
            "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
            "HF_HUB_CACHE": str(tmp_path / "empty"),
            "COTWATCH_ENCODER": "",
        }


def test_only_a_format_1_judge_needs_the_hub(cli, tmp_path, no_hub):
    write_jsonl(tmp_path / "one.jsonl", [{"id": "a", "reasoning": "They may be testing me."}])
    done = cli("score", "one.jsonl", env=no_hub)
    assert done.returncode == 0 and "Downloading" not in done.stderr
    done = cli("score", "one.jsonl", "--judge", f"local:{FORMAT_1}", env=no_hub)
    assert done.returncode == 2 and "--judge none" in done.stderr and "--encoder" in done.stderr
