import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from groundflow.errors import UserError
from groundflow.probing.clips import cut_frames, cut_video, frame_span
from tests.videos import write_video


def greys(count):
    return [Image.new("RGB", (48, 32), (6 * number,) * 3) for number in range(count)]


def numbers(clip):
    return (clip.frames.float().mean((1, 2, 3)) / 6).round().int().tolist()


@pytest.mark.parametrize(
    ("total", "start", "end", "expected"),
    [
        (20, 1.0, 1.5, range(10, 16)),
        (20, 1.0, 1.4, range(10, 16)),  # made even, forward
        (20, 1.0, 1.0, range(10, 14)),  # widened forward
        (20, 1.8, 1.8, range(16, 20)),  # and then backward
        (20, 1.5, 99, range(14, 20)),
        (5, 0, None, range(1, 5)),
        (3, 0, None, None),
        (20, 2.0, 3.0, None),
    ],
)
def test_spans_at_ten_frames_a_second(total, start, end, expected):
    assert frame_span(total, 10, start, end) == expected


@given(st.integers(0, 40), st.integers(0, 45), st.integers(0, 45), st.integers(1, 9), st.sampled_from([1, 29.97, 100]))
def test_a_span_is_what_widening_frame_by_frame_gives(total, first, length, least, fps):
    wanted = list(range(first, min(first + length + 1, total)))
    while wanted and (len(wanted) < least or len(wanted) % 2) and len(wanted) < total:
        wanted = [*wanted, wanted[-1] + 1] if wanted[-1] + 1 < total else [wanted[0] - 1, *wanted]
    wanted = wanted[len(wanted) % 2 :]
    span = frame_span(total, fps, first / fps, (first + length) / fps, least)
    assert list(span or []) == (wanted if len(wanted) >= least else [])


@pytest.mark.parametrize(("start", "end"), [(-1, 2), (2, 1), (float("nan"), None), (0, float("nan"))])
def test_impossible_times_are_refused(start, end):
    with pytest.raises(UserError, match="start <= end"):
        frame_span(20, 10, start, end)


def test_a_long_span_is_thinned_and_keeps_its_duration():
    frames = (6 * torch.arange(40, dtype=torch.uint8)).view(-1, 1, 1, 1).expand(-1, 3, 4, 4)
    clip = cut_frames(frames, 10, max_frames=4)
    assert numbers(clip) == [0, 13, 26, 39]
    assert 3 / clip.fps == pytest.approx(3.9)


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "ffv1"), ("a.mp4", "libx264"), ("a.webm", "libvpx")])
def test_a_file_is_cut_at_the_right_frames(tmp_path, name, codec):
    path = write_video(tmp_path / name, greys(40), range(0, 4000, 100), codec)
    clip = cut_video(path, 2.1, 2.5)
    assert (numbers(clip), clip.fps, clip.size) == ([21, 22, 23, 24, 25, 26], pytest.approx(10), (48, 32))
    assert numbers(cut_video(path, 3.9)) == [36, 37, 38, 39]
    assert cut_video(path, 4.5) is None


def test_a_recording_that_pauses_is_cut_by_time(tmp_path):
    path = write_video(tmp_path / "a.mkv", greys(9), [0, 40, 80, 120, 160, 200, 7920, 7960, 8000])
    assert numbers(cut_video(path, 2, 5)) == [5, 5, 5, 5]


def test_a_turned_recording_is_read_as_it_plays(tmp_path):
    image = Image.new("RGB", (48, 32))
    image.paste("white", (24, 0, 48, 32))
    clip = cut_video(write_video(tmp_path / "a.mp4", [image] * 4, range(0, 400, 100), "libx264", rotation=90))
    assert clip.size == (32, 48)
    assert clip.frames[:, :, :20].min() > 200 > 50 > clip.frames[:, :, 28:].max()


def test_what_is_no_video_is_refused(tmp_path):
    (tmp_path / "a.mp4").write_text("not a video")
    for name in ("a.mp4", "absent.mp4"):
        with pytest.raises(UserError, match=name):
            cut_video(tmp_path / name)
