"""The prober put to one use: scoring a click against its instruction, from 0 to 1."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from numpy.typing import NDArray
from PIL import Image
from scipy.special import expit

from groundflow.config.probing import Probe, ProberSettings
from groundflow.errors import Refused
from groundflow.probing.passes import Encoded
from groundflow.probing.prober import RINGED, Prober
from groundflow.probing.results import read_audit
from groundflow.probing.transcripts import shared_words, transcribe
from groundflow.probing.views import Spot, view_batches

QUESTION = 'Is {} the one to click for the instruction "{}"?'
# The weight of read-back in a transcript's score. It orders the cases that share no word, such as icons.
READ_BACK_SHARE = 0.2
Opinion = tuple[dict[Probe, float], float]
"""A click's score by each probe, and the share of probability that yes and no hold."""


class Judge:
    def __init__(self, settings: ProberSettings, model: Path) -> None:
        self.probe, self.view = settings.probe, settings.view
        self.prober = Prober(
            model,
            max_pixels=settings.max_pixels,
            precision=settings.precision,
            pack_tokens=settings.pack_tokens,
            crops=True,
            subject="this element" if settings.view == "element" else RINGED,
        )

    def scores(self, views: Sequence[Image.Image], instructions: Sequence[str]) -> list[float]:
        """By the probe in use. The views are from `view_of`."""
        return _each_once(self._scores, views, instructions)

    def spot_scores(self, spots: Sequence[Spot]) -> Iterator[float]:
        for batch in view_batches(spots, self.view):
            yield from self.scores(*batch)

    def every_probe(self, spots: Sequence[Spot]) -> Iterator[Opinion]:
        for batch in view_batches(spots, self.view):
            yield from _each_once(self._opinions, *batch)

    def _scores(self, views: Sequence[Image.Image], instructions: Sequence[str]) -> list[float]:
        if self.probe == "yes-no":
            return self.prober.ask(views, self._questions(instructions)).yes.tolist()
        if self.probe == "read-back":
            return _squashed(self.prober.read_back(views, instructions))
        encoded = self.prober.encode(views)
        _, gains = self.prober.probe(views, instructions=instructions, encoded=encoded)
        return self._transcript_scores(encoded, instructions, gains)

    def _opinions(self, views: Sequence[Image.Image], instructions: Sequence[str]) -> list[Opinion]:
        encoded, questions = self.prober.encode(views), self._questions(instructions)
        answers, gains = self.prober.probe(views, questions=questions, instructions=instructions, encoded=encoded)
        written = self._transcript_scores(encoded, instructions, gains)
        return [
            ({"transcript": transcript, "read-back": read, "yes-no": float(yes)}, float(share))
            for transcript, read, yes, share in zip(written, _squashed(gains), answers.yes, answers.share, strict=True)
        ]

    def _transcript_scores(self, views: list[Encoded], instructions: Sequence[str], gains: NDArray) -> list[float]:
        return [
            (1 - READ_BACK_SHARE) * shared_words(instruction, transcript) + READ_BACK_SHARE * read
            for instruction, transcript, read in zip(
                instructions, transcribe(self.prober, views), _squashed(gains), strict=True
            )
        ]

    def _questions(self, instructions: Sequence[str]) -> list[str]:
        return [QUESTION.format(self.prober.subject, instruction) for instruction in instructions]


def trusted_judge(settings: ProberSettings, model: Path, audit: Path) -> Judge:
    """For re-ranking, which would only add noise with a prober that failed its audit."""
    result = read_audit(audit)
    if not result.trusted:
        raise Refused(
            f"Re-ranking is refused. {result.reason} Remove `rerank: true`, "
            "or change the prober's `model`, `probe`, `view` or `audit_on`."
        )
    return Judge(settings, model)


def _each_once[T](
    score: Callable[[list[Image.Image], list[str]], list[T]], views: Sequence[Image.Image], instructions: Sequence[str]
) -> list[T]:
    """Clicks on one element have equal views. Scored apart, they would be ranked by the processor's rounding."""
    keys = [(view.size, view.tobytes(), instruction) for view, instruction in zip(views, instructions, strict=True)]
    distinct = dict(zip(keys, views, strict=True))
    found = dict(zip(distinct, score([*distinct.values()], [instruction for *_, instruction in distinct]), strict=True))
    return [found[key] for key in keys]


def _squashed(gains: NDArray) -> list[float]:
    """From gains to scores. 0.5 means that the view makes the instruction no likelier than a blank view does."""
    return expit(gains.tolist()).tolist()
