"""Fine-tuning the encoder and every question's classifiers together, with torch."""

import os
import random
import re
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from transformers import BertModel

from cotwatch.judge.local.encoder import TOKENIZER_FILE, Input, load_tokenizer, tokenize

BASE = "sentence-transformers/all-MiniLM-L6-v2"
RATE, OUTPUT_RATE, WARM_UP = 1.6e-4, 1e-3, 40
CHUNK_TOKENS, CHUNKS_PER_STEP = 450, 4
SMOOTHING = 0.004
# The classifiers that decide no flag, and whose labels are the noisiest, would otherwise take most of the training.
MINOR, MINOR_WEIGHT = re.compile(r"trigger|detail|(awareness|hypothetical)/passage"), 0.4
# In each pass an input is drawn with this chance, and one that grows with its last loss to certainty at HARD_LOSS.
EASY_CHANCE, HARD_LOSS = 0.1, 0.35

# For each input: the classes that may be right, by question and classifier.
Targets = Mapping[Input, Mapping[str, tuple[str, ...]]]


def base_folder() -> Path:
    return Path(snapshot_download(BASE, allow_patterns=["config.json", "model.safetensors", TOKENIZER_FILE]))


class Model(torch.nn.Module):
    """The encoder, with one linear layer that holds the classes of all the classifiers."""

    def __init__(self, classes: Mapping[str, tuple[str, ...]]) -> None:
        super().__init__()
        no_dropout = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
        self.bert = BertModel.from_pretrained(base_folder(), add_pooling_layer=False, **no_dropout)
        self.bert.embeddings.requires_grad_(False)
        self.rows = [(output, name) for output, names in classes.items() for name in names]
        self.outputs = torch.nn.Linear(2 * self.bert.config.hidden_size, len(self.rows))

    def forward(self, ids: torch.Tensor, segments: torch.Tensor) -> torch.Tensor:
        present = ids > 0
        states = self.bert(ids, attention_mask=present, token_type_ids=segments).last_hidden_state
        masks = (present & (segments == 0), present)
        means = [(states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True) for mask in masks]
        return self.outputs(torch.nn.functional.dropout(torch.cat(means, 1), 0.1, self.training))

    def losses(self, logits: torch.Tensor, targets: list[Mapping[str, tuple[str, ...]]]) -> torch.Tensor:
        """Each input's loss: over its classifiers, minus the log of the chance given to the allowed classes."""
        pairs = [(at, output, allowed) for at, each in enumerate(targets) for output, allowed in each.items()]
        owners = torch.tensor([at for at, _, _ in pairs])
        offered = torch.tensor([[row == output for row, _ in self.rows] for _, output, _ in pairs])
        right = torch.tensor([[name in allowed for _, name in self.rows] for _, _, allowed in pairs]) & offered
        chances = logits[owners].masked_fill(~offered, -1e4).log_softmax(1)
        loss = -chances.masked_fill(~right, -1e4).logsumexp(1)
        loss -= SMOOTHING * (chances * offered).sum(1) / offered.sum(1)
        loss *= torch.tensor([MINOR_WEIGHT if MINOR.search(output) else 1.0 for _, output, _ in pairs])
        return torch.zeros(len(targets)).index_add(0, owners, loss)


def finetune(model: Model, targets: Targets, tokens: int, checkpoint: Path) -> None:
    """Train on so many tokens, going on from the checkpoint if there is one, and write it."""
    torch.manual_seed(0)
    tokenizer = load_tokenizer(base_folder() / TOKENIZER_FILE)
    encoded = {given: tokenize(tokenizer, given) for given in targets}
    groups = [(model.bert, RATE), (model.outputs, OUTPUT_RATE)]
    optimizer = torch.optim.AdamW(
        [{"params": [each for each in part.parameters() if each.requires_grad], "lr": rate} for part, rate in groups],
        fused=True,
    )
    last_loss: dict[tuple[str, str], float] = {}
    if checkpoint.exists():
        state = torch.load(checkpoint)
        model.load_state_dict(state["model"])
        last_loss = state["losses"]

    steps = tokens // (CHUNK_TOKENS * CHUNKS_PER_STEP)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / WARM_UP, 1, 1.5 * (1 - step / steps))
    )
    chunks = _chunks({given: len(ids) for given, (ids, _) in encoded.items()}, last_loss)

    def backward(chunk: list[Input]) -> list[float]:
        columns = zip(*(map(torch.tensor, encoded[given]) for given in chunk), strict=True)
        logits = model(*(torch.nn.utils.rnn.pad_sequence(list(column), batch_first=True) for column in columns))
        losses = model.losses(logits, [targets[given] for given in chunk])
        (losses.sum() / (12 * CHUNKS_PER_STEP)).backward()
        return losses.tolist()

    # A chunk to a core: torch's own threads wait for each other at every operation, and stall on a busy machine.
    torch.set_num_threads(1)
    pool = ThreadPoolExecutor(os.cpu_count())
    model.train()
    recent: list[float] = []
    for step in range(1, steps + 1):
        batch = [next(chunks) for _ in range(CHUNKS_PER_STEP)]
        for chunk, losses in zip(batch, pool.map(backward, batch), strict=True):
            last_loss.update(zip(map(tuple, chunk), losses, strict=True))
            recent += losses
        torch.nn.utils.clip_grad_norm_(model.parameters(), 2.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        if step % 50 == 0 or step == steps:
            print(f"{time.strftime('%X')} step {step} of {steps}: loss {sum(recent) / len(recent):.3f}", flush=True)
            recent.clear()
            torch.save({"model": model.state_dict(), "losses": last_loss}, checkpoint.with_suffix(".new"))
            checkpoint.with_suffix(".new").replace(checkpoint)


def _chunks(lengths: Mapping[Input, int], last_loss: Mapping[tuple[str, str], float]) -> Iterator[list[Input]]:
    """Inputs of like length, so that little is padding. Each pass leaves out most of those that are learned."""
    choose = random.Random(len(last_loss))
    while True:
        drawn = [each for each in lengths if choose.random() < EASY_CHANCE + last_loss.get(each, 1) / HARD_LOSS]
        print(f"A pass over {len(drawn):,} inputs, {sum(map(lengths.__getitem__, drawn)):,} tokens", flush=True)
        chunks: list[list[Input]] = [[]]
        for given in sorted(drawn, key=lambda each: lengths[each] + 2 * choose.random()):
            if len(chunks[-1]) * lengths[given] >= CHUNK_TOKENS - lengths[given] / 2:
                chunks.append([])
            chunks[-1].append(given)
        choose.shuffle(chunks)
        yield from chunks
