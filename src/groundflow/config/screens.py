"""Generated screens."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from groundflow.config.base import Section, Unkeyed

Side = Annotated[int, Field(ge=256, le=4096)]
Scale = Annotated[float, Field(ge=0.5, le=4)]
_NEED_A_BROWSER = ("viewports", "scales", "targets", "wordings")


class ScreensSettings(Section):
    """Generates labelled screenshots, and writes them to `results/screens/<name>/` as `screens.json` and `images/`."""

    count: PositiveInt
    """How many screens to make."""
    seed: NonNegativeInt
    """The random seed. Another seed gives other screens."""
    style: Literal["app", "desktop", "widgets"] = "app"
    """`widgets` is varied desktop applications, rendered in Chromium. The other two are drawn without a browser:
    `app` is 512 × 512 pixels, with targets of about one SmolVLM token;
    `desktop` is 2560 × 1440, with 24 small targets."""
    pages: Path | list[str] | None = None
    """Your own folder of HTML, or a list of URLs, to render in Chromium. Use it in place of `style`."""
    swapped_labels: float = Field(0.0, ge=0, le=1)
    """The share of targets that get another element's instruction. `swapped.jsonl` lists them."""

    viewports: list[tuple[Side, Side]] = Field([(1024, 768), (1280, 800), (1366, 768), (1440, 900)], min_length=1)
    """The widths and heights of rendered screenshots, in pixels. Each screen takes one at random."""
    scales: list[Scale] = Field([1.0, 1.0, 1.0, 1.25, 1.5], min_length=1)
    """The display scales. Each rendered screen takes one at random. At 2, everything is twice as large."""
    targets: PositiveInt = 64
    """The most instructions for one rendered screen."""
    wordings: int = Field(1, ge=1, le=8)
    """The most instructions for one element of a rendered screen."""
    replaced_words: float = Field(0.0, ge=0, le=1)
    """With `pages`, the share of screens on which random words replace the page's own."""
    page_seconds: float = Field(20.0, gt=0, le=3600)
    """A page that takes longer to load, or to give one screen, is skipped."""
    browser: Annotated[str | None, Unkeyed] = None
    """The Chromium or Chrome to run. The default is the one on the PATH, or else Playwright's own."""

    @property
    def rendered(self) -> bool:
        return self.pages is not None or self.style == "widgets"

    @field_validator("pages", mode="before")
    @classmethod
    def _folder_or_urls(cls, pages: Any) -> Any:
        if pages is None or (isinstance(pages, str | Path) and "://" not in str(pages)):
            return pages and Path(pages).expanduser()
        urls = [pages] if isinstance(pages, str) else pages
        if not isinstance(urls, list) or not urls:
            raise ValueError("give a folder of HTML, or a list of URLs")
        for url in urls:
            if not (isinstance(url, str) and urlsplit(url).scheme in ("http", "https") and urlsplit(url).hostname):
                raise ValueError(f"{url} does not start with http:// or https://. For files, give their folder")
        return urls

    @model_validator(mode="after")
    def _settings_apply(self) -> Self:
        changed = self.model_dump(exclude_defaults=True)
        if "pages" in changed and "style" in changed:
            raise ValueError("give `pages` or `style`, not both")
        if "replaced_words" in changed and self.pages is None:
            raise ValueError("`replaced_words` needs `pages`")
        for name in _NEED_A_BROWSER:
            if name in changed and not self.rendered:
                raise ValueError(f"`{name}` needs `pages` or `style: widgets`")
        return self
