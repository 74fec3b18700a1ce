"""The prober's choice among the places that a mask lights up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from PIL import Image

from groundflow.data.clicks import RERANKED, Click, Region
from groundflow.errors import UserError
from groundflow.grounders.base import Grounder
from groundflow.probing.judge import Judge
from groundflow.probing.views import view_of
from groundflow.seg2click.click import top_regions

# A region whose peak is under this share of the highest one is not worth a view.
RIVAL_SHARE = 0.1


@dataclass(frozen=True)
class Rerank:
    grounder: Grounder
    judge: Judge
    regions: int

    def ground(self, image: Image.Image, instructions: Sequence[str]) -> list[Click]:
        clicks = list(self.grounder.ground(image, instructions))
        contests = {
            number: rivals for number, click in enumerate(clicks) if len(rivals := self._rivals(click, image)) > 1
        }
        entries = [(instructions[number], region) for number, rivals in contests.items() for region in rivals]
        views = [view_of(image, region.x, region.y, self.judge.view) for _, region in entries]
        scores = iter(self.judge.scores(views, [instruction for instruction, _ in entries]) if views else [])
        for number, rivals in contests.items():
            score, best = max(((next(scores), region) for region in rivals), key=lambda entry: entry[0])
            clicks[number] = replace(clicks[number], x=best.x, y=best.y, confidence=score, method=RERANKED)
        return clicks

    def _rivals(self, click: Click, image: Image.Image) -> list[Region]:
        if click.x is None:
            return []
        if click.mask is None:
            raise UserError("Re-ranking chooses among a mask's regions, and this model gives no mask. Remove `rerank`.")
        regions = top_regions(click.mask, image.size, self.regions)
        return [region for region in regions if region.score >= RIVAL_SHARE * regions[0].score]
