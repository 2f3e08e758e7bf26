"""Make the shipped judge and its encoder: python training/train.py DATA WORK."""

import argparse
import shutil
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
import torch
from calibrate import calibrated
from corpus import QUESTIONS, Corpus, is_calibration, load_corpus
from export import export
from finetune import Model, base_folder, finetune
from targets import CLASSES, merged

from cotwatch.judge.local.encoder import MODEL_FILE, TOKENIZER_FILE, WIDTH, Encoder
from cotwatch.judge.local.head import Classifier, Head, Settings
from cotwatch.judge.local.judge import SHIPPED
from cotwatch.judge.local.storage import write_heads
from cotwatch.judge.local.train.examples import TrainingSet, training_set

# A dismissal is quoted with the sentence after it, where the rejection is. The passages seldom mark that one.
PAIRED = {"awareness": ("dismissed",)}


def training_sets(corpus: Corpus) -> dict[str, TrainingSet]:
    sets = {}
    for name, question in QUESTIONS.items():
        traces = [each for source in corpus[name].values() for each in source if not is_calibration(each)]
        sets[name] = training_set(question, Settings(), traces)
    return sets


def write_encoder(weights: Mapping[str, np.ndarray], folder: Path) -> Encoder:
    bert = {name.removeprefix("bert."): array for name, array in weights.items()}
    (folder / MODEL_FILE).write_bytes(export(bert))
    shutil.copyfile(base_folder() / TOKENIZER_FILE, folder / TOKENIZER_FILE)
    return Encoder(folder)


def heads_of(weights: Mapping[str, np.ndarray], sets: Mapping[str, TrainingSet]) -> dict[str, Head]:
    """The fine-tuned output layer, cut into each question's classifiers. It gives the middle layer no weight."""
    rows = weights["outputs.weight"]
    rows = np.pad(rows, [(0, 0), (0, WIDTH - rows.shape[1])])
    classifiers: dict[str, dict[str, Classifier]] = {name: {} for name in QUESTIONS}
    start = 0
    for key, classes in CLASSES.items():
        name, output = key.split("/")
        own = slice(start, start + len(classes))
        classifiers[name][output] = Classifier(classes, rows[own], weights["outputs.bias"][own])
        start = own.stop
    return {
        name: Head(
            question=question,
            screens=sets[name].screens,
            classifiers=classifiers[name],
            settings=Settings(),
            paired=PAIRED.get(name, ()),
        )
        for name, question in QUESTIONS.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path, help="a folder for the checkpoint and the new files")
    parser.add_argument("--tokens", type=int, default=9_000_000, help="how many to train on; 0 only exports")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    checkpoint = arguments.work / "checkpoint.pt"

    corpus = load_corpus(arguments.data)
    sets = training_sets(corpus)
    if arguments.tokens:
        finetune(Model(CLASSES), merged(sets), arguments.tokens, checkpoint)
    weights = {name: tensor.numpy() for name, tensor in torch.load(checkpoint)["model"].items()}
    encoder = write_encoder(weights, arguments.work)
    heads = [calibrated(head, cache(encoder.encode), corpus[name]) for name, head in heads_of(weights, sets).items()]
    write_heads(arguments.work / SHIPPED.name, heads, encoder.identity)


if __name__ == "__main__":
    main()
