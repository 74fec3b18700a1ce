"""A frozen vision-language model that answers yes or no, and reads instructions back."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from groundflow.backbones.base import Backbone
from groundflow.backbones.chat import Chat
from groundflow.backbones.clips import Clip
from groundflow.backbones.grid import Pixels
from groundflow.backbones.packing.forest import to_device
from groundflow.backbones.prompt import Prompt
from groundflow.backbones.spelling import literal
from groundflow.config.base import Precision
from groundflow.data.images import to_rgb
from groundflow.data.limits import MAX_INSTRUCTION_CHARACTERS, check_instruction
from groundflow.errors import UserError
from groundflow.probing.loading import frozen_backbone
from groundflow.probing.passes import Encoded, View, branch_states, by_view, encode, encode_each, states_after

ANSWER_FORM = " Answer yes or no."
READ_BACK_QUESTION = "What does {} say? Write an instruction to click it."
RINGED = "the element in the red ring"
READ_BACK_LEAD = 'Instruction: "'
# Words that fit any element. They are given and not scored, as their likelihood is only noise.
ANY_CLICK = re.compile(r"(?:(?:click|tap|press|select)(?: on)?(?= +\S))?", re.IGNORECASE)
QUESTION_ROOM = 200  # characters that a question may put around an instruction of the greatest length
BLANK_LEVEL = 128
LOGIT_ROWS = 256  # at a time: each is as long as the vocabulary


class Answers(NamedTuple):
    yes: NDArray[np.float32]
    no: NDArray[np.float32]
    """`yes` and `no` sum to 1."""
    share: NDArray[np.float32]
    """The probability of both words before scaling. If it is low, the model wanted to say something else."""


class Prober:
    """`model` is a Hub name or a folder. It is loaded at the first question, once for all probers of a process."""

    def __init__(
        self,
        model: str | Path,
        *,
        max_pixels: int | None = None,
        precision: Precision = "auto",
        pack_tokens: int = 8192,
        crops: bool = False,
        subject: str = RINGED,
    ) -> None:
        """`crops` says that the views are small cut-outs, which are not scaled up to fill more tiles.
        `subject` is what `read_back` asks about."""
        self.crops, self.subject = crops, subject
        self.model, self.max_pixels, self.precision, self.pack_tokens = model, max_pixels, precision, pack_tokens
        self._encoded_blank = lru_cache(maxsize=8)(self._encode_blank)

    @cached_property
    def backbone(self) -> Backbone:
        return frozen_backbone(self.model, self.max_pixels, self.precision)

    @cached_property
    def _chat(self) -> Chat:
        return Chat(self.backbone.processor)

    def _show(self, view: View) -> tuple[Prompt, list[Pixels]]:
        processor, before = self.backbone.processor, self._chat.frame(None, "").before
        if isinstance(view, Clip):
            return self.backbone.clip_inputs(before, view)
        pixels, tokens = processor.show(to_rgb(view), crop=self.crops)
        return processor.text(before).then(tokens), [pixels]

    def ask(self, views: Sequence[View], questions: Sequence[str]) -> Answers:
        """One view, an image or a clip, for each question."""
        return self.probe(views, questions=questions)[0]

    def read_back(self, views: Sequence[View], instructions: Sequence[str]) -> NDArray[np.float32]:
        """How much likelier each instruction is given its view than given a blank one, in nats a token."""
        return self.probe(views, instructions=instructions)[1]

    @torch.no_grad()
    def encode(self, views: Sequence[View]) -> list[Encoded]:
        return encode_each(self.backbone, self._show, views, self.pack_tokens)

    def answer_start(self, question: str, lead: str) -> list[int]:
        """The tokens that follow a view: a question, and the first words of its answer."""
        asked = self._chat.frame(None, question).after
        # An answer follows a line break at once, and a colon after a space.
        return self.backbone.processor.encode([*asked, "" if str(asked[-1]).endswith("\n") else " ", lead])

    @torch.no_grad()
    def probe(
        self,
        views: Sequence[View],
        *,
        questions: Sequence[str] | None = None,
        instructions: Sequence[str] | None = None,
        encoded: Sequence[Encoded] | None = None,
    ) -> tuple[Answers, NDArray[np.float32]]:
        """`ask` and `read_back` from one encoding of the views. What is not asked for comes back empty."""
        _check(views, questions, QUESTION_ROOM)
        _check(views, instructions, 0)
        processor = self.backbone.processor
        frames = [self._chat.frame(None, literal(question.strip()) + ANSWER_FORM) for question in questions or []]
        asked = [processor.encode(frame.after) for frame in frames]
        readings = [self._reading(instruction.strip()) for instruction in instructions or []]
        uses = bool(asked) + bool(readings)
        branches = asked + [branch for branch, _ in readings]
        targets = [tokens for _, tokens in readings]
        needed = [1] * len(asked) + [len(tokens) for tokens in targets]
        if encoded is None:
            passed = branch_states(self.backbone, self._show, [*views] * uses, branches, self.pack_tokens)
        else:
            passed = states_after(self.backbone, by_view([*encoded] * uses), branches, self.pack_tokens)
        states = _last_states(passed, needed)
        gains = self._likelihoods(states[len(asked) :], targets) - self._blank_likelihoods(views, readings)
        return self._answers(states[: len(asked)]), gains

    def _reading(self, instruction: str) -> tuple[list[int], list[int]]:
        """A branch whose last states foretell the instruction, and the instruction's tokens."""
        processor = self.backbone.processor
        scored = ANY_CLICK.sub("", instruction, count=1)
        start = self.answer_start(READ_BACK_QUESTION.format(self.subject), READ_BACK_LEAD)
        given = start + processor.encode([instruction[: -len(scored)]])
        tokens = processor.encode([scored])
        return given + tokens[:-1], tokens

    def _answers(self, states: Sequence[Tensor]) -> Answers:
        if not states:
            return Answers(*np.empty((3, 0), np.float32))
        yes, no = self._spellings("yes"), self._spellings("no")
        spelled = self._log_probabilities(states, [yes + no] * len(states))
        both = torch.stack([part.logsumexp(1) for part in spelled.split([len(yes), len(no)], dim=1)])
        return Answers(*torch.cat([both.softmax(0), both.exp().sum(0, keepdim=True)]).cpu().numpy())

    def _spellings(self, word: str) -> list[int]:
        forms = [space + form for form in (word, word.title(), word.upper()) for space in ("", " ")]
        encodings = [self.backbone.processor.encode([form]) for form in forms]
        tokens = sorted({ids[0] for ids in encodings if len(ids) == 1})
        if not tokens:
            raise UserError(
                f"{self.model} cannot be a prober: no spelling of {word!r} is one token. Choose another model."
            )
        return tokens

    def _likelihoods(self, states: Sequence[Tensor], targets: Sequence[list[int]]) -> NDArray[np.float32]:
        if not states:
            return np.empty(0, np.float32)
        each = self._log_probabilities(states, [[token] for tokens in targets for token in tokens]).cpu()
        return np.array([part.mean() for part in each.split([len(tokens) for tokens in targets])], np.float32)

    def _blank_likelihoods(
        self, views: Sequence[View], readings: Sequence[tuple[list[int], list[int]]]
    ) -> NDArray[np.float32]:
        """Equal instructions on views of one shape have one blank reading between them."""
        keys = [(_shape(view), (*branch, tokens[-1])) for view, (branch, tokens) in zip(views, readings, strict=False)]
        distinct = dict(zip(keys, readings, strict=True))
        by_shape = defaultdict(list)
        for number, (shape, _) in enumerate(distinct):
            by_shape[shape].append(number)
        blanks = ((self._encoded_blank(*shape), numbers) for shape, numbers in by_shape.items())
        branches, targets = [branch for branch, _ in distinct.values()], [tokens for _, tokens in distinct.values()]
        states = _last_states(states_after(self.backbone, blanks, branches, self.pack_tokens), list(map(len, targets)))
        likelihood = dict(zip(distinct, self._likelihoods(states, targets), strict=True))
        return np.array([likelihood[key] for key in keys], np.float32)

    def _encode_blank(self, size: tuple[int, int], frames: int | None, fps: float) -> Encoded:
        blank: View = Image.new("RGB", size, (BLANK_LEVEL,) * 3)
        if frames is not None:
            blank = Clip(torch.full((frames, 3, size[1], size[0]), BLANK_LEVEL, dtype=torch.uint8), fps)
        return encode(self.backbone, self._show, blank)

    def _log_probabilities(self, states: Sequence[Tensor], tokens: Sequence[list[int]]) -> Tensor:
        """[states, tokens of each]. Their logits are taken in FP32, where BF16 would round them to an eighth."""
        head = self.backbone.model.get_output_embeddings()
        chosen = to_device(tokens, self.backbone.device)
        parts = []
        for rows, ids in zip(torch.cat([*states]).split(LOGIT_ROWS), chosen.split(LOGIT_ROWS), strict=True):
            exact = (head.weight[ids].float() * rows.float()[:, None]).sum(2)
            parts.append(exact - head(rows).float().scatter(1, ids, exact).logsumexp(1, keepdim=True))
        return torch.cat(parts)


def _check(views: Sequence[View], texts: Sequence[str] | None, room: int) -> None:
    if texts is None:
        return
    if isinstance(texts, str) or len(texts) != len(views):
        raise UserError(f"Give a list with one text for each of the {len(views)} views. A view may be repeated.")
    if not all(text.strip() for text in texts):
        raise UserError("A question or an instruction is empty.")
    for text in texts:
        if len(text) > MAX_INSTRUCTION_CHARACTERS + room:
            check_instruction(text, "A question or an instruction")


def _last_states(numbered: Iterable[tuple[int, Tensor]], counts: Sequence[int]) -> list[Tensor]:
    """Copies, so that the rest of each pass is freed."""
    kept = {number: states[-counts[number] :].clone() for number, states in numbered}
    return [kept[number] for number in range(len(counts))]


def _shape(view: View) -> tuple[tuple[int, int], int | None, float]:
    return (view.size, len(view.frames), view.fps) if isinstance(view, Clip) else (view.size, None, 0.0)
