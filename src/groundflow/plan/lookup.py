"""Finding the stored result, or the unfinished work, that was made from what a job would be made from now."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from groundflow import __version__
from groundflow.cache.entry import Entry, seal
from groundflow.cache.installation import local_edits
from groundflow.cache.record import Origin
from groundflow.cache.store import FEATURES, Store
from groundflow.plan import version_1
from groundflow.plan.arguments import FeatureKey
from groundflow.plan.job import Job
from groundflow.plan.keys import Keys
from groundflow.plan.recipe import Recipe
from groundflow.plan.versions import version
from groundflow.training.progress import saved_step

COSTLY_SECONDS = 600
EXTRACTION = ("extract_vision", "extract_crops", "extract_language")


@dataclass(frozen=True)
class Match:
    """Its inputs, settings and stage version are the recipe's. Its code may not be."""

    entry: Entry
    recipe: Recipe

    @property
    def origin(self) -> Origin:
        assert self.entry.origin
        return self.entry.origin

    @cached_property
    def edited(self) -> list[str]:
        """The files that the user has changed since. What another release changed is covered by stage versions."""
        now = self.recipe.modules
        if self.entry.record and self.entry.record.modules == now:
            return []
        if self.origin.release != __version__:
            return sorted(now.keys() & local_edits())
        return [
            file for file in sorted({**self.origin.modules, **now}) if self.origin.modules.get(file) != now.get(file)
        ]

    @property
    def usable(self) -> bool:
        return bool(self.entry.record) and not self.edited and not self.entry.damage

    @property
    def damaged_files(self) -> list[str]:
        """In its own folder. Shared features can be made again one by one."""
        damage = self.entry.damage.items() if self.entry.record else ()
        return [
            f"{file.relative_to(self.entry.path)} {what}" for file, what in damage if self.entry.path in file.parents
        ]

    @property
    def step(self) -> int:
        """From which unfinished training would go on."""
        return 0 if self.entry.record else saved_step(self.entry.partial)

    def accept(self) -> None:
        """From now on it counts as made by this code, with its files as they are. Added files stay the user's."""
        outputs = self.origin.outputs
        if self.damaged_files:
            outputs = {name: digest for name, digest in seal(self.entry.path).items() if name in outputs}
        self.entry.describe(self.recipe.origin(self.origin.key, outputs=outputs, job=self.origin.job))
        version_1.note_precision(self.entry)

    def accept_upgrade(self) -> bool:
        """So that an edit after the upgrade can be told from the upgrade itself. Returns whether there was one."""
        if self.origin.release == __version__ or self.edited or self.damaged_files:
            return False
        self.accept()
        if self.usable:
            self.entry.protect()
        return True


def matches(store: Store, recipe: Recipe) -> Iterator[Match]:
    """The newest first."""
    unfinished = version_1.unfinished_training(store, recipe)
    for entry in [*filter(None, [unfinished]), *store.entries(recipe.stage)[::-1]]:
        if (entry.record or entry.partial.exists()) and fits(entry, recipe):
            yield Match(entry, recipe)


def fits(entry: Entry, recipe: Recipe) -> bool:
    return entry.origin is not None and not any(recipe.changes(version_1.translated(entry.origin, recipe)))


def best_match(store: Store, job: Job, recipe: Recipe) -> Match | None:
    linked = store.linked(job.link)
    if linked and not linked.path.suffix and fits(linked, recipe) and (match := Match(linked, recipe)).usable:
        return match
    return min(matches(store, recipe), key=_preference, default=None)


def cost(store: Store, match: Match) -> float:
    """In seconds. An extraction that found most features stored still rests on the time that those took."""
    if match.recipe.stage not in EXTRACTION:
        return match.entry.seconds
    others, backbone = store.entries(match.recipe.stage), match.recipe.inputs["backbone"]
    return sum(entry.seconds for entry in others if entry.origin and entry.origin.inputs["backbone"] == backbone)


def is_costly(store: Store, match: Match) -> bool:
    return match.step > 0 or cost(store, match) >= COSTLY_SECONDS


def feature_key(keys: Keys, part: FeatureKey, *, keep: bool = False) -> str:
    """Features are shared by all the jobs whose code agrees with the code that began them. `keep` makes it agree."""
    store, backbone = keys.store, keys.digest(part.backbone)
    settings = {"stage": part.stage, "versions": [version(stage) for stage in EXTRACTION]}
    recipe = Recipe(FEATURES.name, {"backbone": backbone}, settings, modules=keys.code({part.module}, [part.backbone]))
    known = [Match(entry, recipe) for entry in store.entries(FEATURES.name) if fits(entry, recipe)]
    known.sort(key=lambda match: (bool(match.edited), -match.entry.origin_file.stat().st_mtime))
    if known and (keep or not known[0].edited):
        name, pool = known[0].origin.key, known[0].origin.job
    else:
        is_edited = not keep and recipe.modules.keys() & local_edits()
        is_first = not known and not is_edited and set(settings["versions"]) == {1}
        name, pool = recipe.key, version_1.feature_key(backbone) if is_first else recipe.key
    store.entry(FEATURES.name, name).describe(recipe.origin(name, job=pool))
    return pool


def keep_features(keys: Keys, job: Job) -> None:
    """From now on, the features that an extraction adds to count as begun by this code."""
    for _, part in job.parts(unkeyed=True):
        if isinstance(part, FeatureKey):
            feature_key(keys, part, keep=True)


def _preference(match: Match) -> tuple[bool, ...]:
    return not match.usable, bool(match.edited), not match.step
