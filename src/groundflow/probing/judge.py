"""The prober put to one use: scoring a click against its instruction, from 0 to 1."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image
from scipy.special import expit

from groundflow.config.probing import Probe, ProberSettings
from groundflow.errors import UserError
from groundflow.probing.prober import Prober
from groundflow.probing.results import read_audit
from groundflow.probing.views import Spot, view_batches

QUESTION = 'Is the element in the red ring the one to click for the instruction "{}"?'


class Judge:
    def __init__(self, settings: ProberSettings, model: Path) -> None:
        self.probe, self.view_size = settings.probe, settings.view
        self.prober = Prober(
            model, max_pixels=settings.max_pixels, precision=settings.precision, pack_tokens=settings.pack_tokens
        )

    def scores(self, views: Sequence[Image.Image], instructions: Sequence[str]) -> list[float]:
        """By the probe in use. The views are `marked_view`s."""
        if self.probe == "yes-no":
            return self.prober.ask(views, _questions(instructions)).yes.tolist()
        return _squashed(self.prober.read_back(views, instructions).tolist())

    def spot_scores(self, spots: Sequence[Spot]) -> Iterator[float]:
        for batch in view_batches(spots, self.view_size):
            yield from self.scores(*batch)

    def both_probes(self, spots: Sequence[Spot]) -> Iterator[tuple[dict[Probe, float], float]]:
        """Each spot's score by either probe, and the share of probability that yes and no hold."""
        for views, instructions in view_batches(spots, self.view_size):
            answers, gains = self.prober.probe(views, questions=_questions(instructions), instructions=instructions)
            for read, yes, share in zip(_squashed(gains.tolist()), answers.yes, answers.share, strict=True):
                yield {"read-back": read, "yes-no": float(yes)}, float(share)


def trusted_judge(settings: ProberSettings, model: Path, audit: Path) -> Judge:
    """For re-ranking, which would only add noise with a prober that failed its audit."""
    result = read_audit(audit)
    if not result.trusted:
        raise UserError(
            f"Re-ranking is refused. {result.reason} Remove `rerank: true`, "
            "or change the prober's `model`, `probe`, `view` or `audit_on`."
        )
    return Judge(settings, model)


def _questions(instructions: Sequence[str]) -> list[str]:
    return [QUESTION.format(instruction) for instruction in instructions]


def _squashed(gains: list[float]) -> list[float]:
    """A half is an instruction that its view makes no likelier than a blank one does."""
    return expit(gains).tolist()
