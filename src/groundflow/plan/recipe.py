"""What a job would be made from now, and how that differs from what a stored result was made from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from groundflow import __version__
from groundflow.cache.digests import sha256_value
from groundflow.cache.record import RECORD_VERSION, Origin
from groundflow.config.base import Section
from groundflow.plan.versions import version


@dataclass
class Recipe:
    job: str
    inputs: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    sections: dict[str, Section] = field(default_factory=dict)
    """By label: those that the settings named `<label>.<field>` come from."""
    default_pixels: dict[str, int | None] = field(default_factory=dict)
    """For each `max_pixels` among the settings, what leaving it out would mean."""
    modules: dict[str, str] = field(default_factory=dict)

    @property
    def stage(self) -> str:
        return self.job.partition("/")[0]

    @property
    def key(self) -> str:
        """Names a new result. Stored ones are found by what they were made from, whatever their names."""
        return sha256_value([self.stage, version(self.stage), self.inputs, self.settings, self.modules])

    def add(self, label: str, section: Section, without: tuple[str, ...] = ()) -> None:
        self.sections[label] = section
        self.settings |= {f"{label}.{name}": value for name, value in section.keyed().items() if name not in without}

    def origin(self, key: str, **fields: Any) -> Origin:
        origin = Origin(
            version=RECORD_VERSION,
            stage=self.stage,
            stage_version=version(self.stage),
            key=key,
            job=self.job,
            inputs=self.inputs,
            settings=self.settings,
            release=__version__,
            modules=self.modules,
        )
        return replace(origin, **fields)

    def changes(self, old: Origin) -> Iterator[str]:
        """Every difference but the code's."""
        if old.stage_version != version(self.stage):
            yield f"its output has changed since groundflow {old.release}"
        yield from self.changed_settings(old)
        for name in {**old.inputs, **self.inputs}:
            if old.inputs.get(name) != self.inputs.get(name):
                yield f"input {name} changed"

    def changed_settings(self, old: Origin) -> Iterator[str]:
        for name in {**old.settings, **self.settings}:
            label, _, setting = name.rpartition(".")
            was, now = old.settings.get(name), self.settings.get(name)
            if section := self.sections.get(label):
                if name not in self.settings:  # It has turned out to change no result.
                    continue
                was = _with_defaults({setting: was} if name in old.settings else {}, section, setting)
            if was != now:
                yield f"{name} was {was!r} and is {now!r}"


def _with_defaults(stored: Mapping[str, Any], section: Section, name: str) -> Any:
    """A setting that is newer than the result counts as having had its default."""
    if name not in stored:
        if type(section).model_fields[name].is_required():  # The result is of another kind of experiment.
            return None
        default = type(section).model_fields[name].get_default(call_default_factory=True)
        return section.model_copy(update={name: default}).keyed()[name]
    if isinstance(inner := getattr(section, name), Section) and isinstance(stored[name], dict):
        return {key: _with_defaults(stored[name], inner, key) for key in inner.keyed()}
    return stored[name]
