"""Cuts a span of time from a frame tensor or a video file."""

import math
from bisect import bisect_right
from pathlib import Path

import av
import numpy as np
import torch

from groundflow.backbones.clips import Clip
from groundflow.errors import UserError

MIN_FRAMES = 4
MAX_FRAMES = 16
_ROUNDING = 1e-6  # 0.29 s at 100 frames a second is frame 29, though the product is 28.999...


def frame_span(total: int, fps: float, start: float, end: float | None, min_frames: int = MIN_FRAMES) -> range | None:
    """The frames shown from `start` to `end` seconds, widened forward and then backward to an even count of at
    least `min_frames`. None where the video is too short for that, or is over by `start`."""
    if not 0 <= start <= (math.inf if end is None else end):
        raise UserError(f"A clip needs 0 <= start <= end, in seconds, but start is {start} and end is {end}.")
    if not 0 < fps < math.inf:
        raise UserError(f"A frame rate must be positive, not {fps}.")
    if start * fps + _ROUNDING >= total:
        return None
    first = int(start * fps + _ROUNDING)
    last = total - 1 if end is None else int(min(end * fps + _ROUNDING, total - 1))
    wanted = max(last - first + 1, min_frames)
    count = min(wanted + wanted % 2, total - total % 2)
    if count < max(min_frames, 2):
        return None
    # Only a whole video of odd length is narrowed, and it loses its first frame: the last shows the outcome.
    stop = min(max(first + count, last + 1), total)
    return range(stop - count, stop)


def cut_frames(
    frames: torch.Tensor,
    fps: float,
    start: float = 0.0,
    end: float | None = None,
    *,
    min_frames: int = MIN_FRAMES,
    max_frames: int = MAX_FRAMES,
) -> Clip | None:
    """Cuts from uint8 frames [time, 3, height, width]. A span of over `max_frames` is thinned evenly."""
    span = frame_span(len(frames), fps, start, end, min_frames)
    if span is None:
        return None
    kept, rate = _thin(span, fps, min_frames, max_frames)
    return Clip(frames[kept], rate)


def cut_video(
    path: str | Path,
    start: float = 0.0,
    end: float | None = None,
    *,
    min_frames: int = MIN_FRAMES,
    max_frames: int = MAX_FRAMES,
) -> Clip | None:
    """As `cut_frames`, holding only the frames that are kept. Screen recorders write a frame only when something
    changes, so frames are taken by their time, at the file's mean rate."""
    try:
        # FFmpeg would otherwise take some names for URLs, and follow those in a playlist.
        with Path(path).open("rb") as file, av.open(file, "r", options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise UserError(f"{path} holds no video.")
            stream = container.streams.video[0]
            stamps = sorted({p.pts for p in container.demux(stream) if p.pts is not None and not p.is_discard})
            if len(stamps) < 2 or stream.time_base is None:
                return None
            ticks_a_frame = (stamps[-1] - stamps[0]) / (len(stamps) - 1)
            fps = 1 / (ticks_a_frame * float(stream.time_base))
            span = frame_span(len(stamps), fps, start, end, min_frames)
            if span is None:
                return None
            kept, rate = _thin(span, fps, min_frames, max_frames)
            # Half a frame late, as containers round their time stamps.
            shown = [stamps[bisect_right(stamps, stamps[0] + (index + 0.5) * ticks_a_frame) - 1] for index in kept]
            return Clip(_decode(container, shown), rate)
    except (OSError, av.FFmpegError, EOFError) as error:
        raise UserError(f"Cannot read {path} as a video: {error}") from error


def _thin(span: range, fps: float, min_frames: int, max_frames: int) -> tuple[list[int], float]:
    """Evenly spaced frames, the first and the last among them, and their rate."""
    count = min(len(span), max(max_frames - max_frames % 2, min_frames + min_frames % 2, 2))
    return np.linspace(span[0], span[-1], count).round().astype(int).tolist(), fps * (count - 1) / (len(span) - 1)


def _decode(container: av.container.InputContainer, stamps: list[int]) -> torch.Tensor:
    stream = container.streams.video[0]
    container.seek(stamps[0], stream=stream)
    frames: list[np.ndarray] = []
    for frame in container.decode(stream):
        while frame.pts is not None and frame.pts >= stamps[len(frames)]:
            # A recorded window may change its size midway.
            pixels = frame.to_ndarray(
                format="rgb24", width=stream.codec_context.width, height=stream.codec_context.height
            )
            frames.append(np.rot90(pixels, round(frame.rotation / 90)))  # Phones store landscape as turned portrait.
            if len(frames) == len(stamps):
                return torch.from_numpy(np.stack(frames)).permute(0, 3, 1, 2)
    raise EOFError("it ends before its last frame")
