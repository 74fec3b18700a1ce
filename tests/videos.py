"""Real video files, for the tests that read them."""

from fractions import Fraction

import av
import numpy as np


def write_video(path, images, milliseconds, codec="ffv1", rotation=0):
    """Each image is shown from its time on."""
    with av.open(path, "w") as container:
        stream = container.add_stream(codec)
        stream.codec_context.width, stream.codec_context.height = images[0].size
        stream.codec_context.pix_fmt = "bgr0" if codec == "ffv1" else "yuv420p"
        stream.codec_context.time_base = Fraction(1, 1000)
        stream.codec_context.gop_size = 8
        stream.set_display_rotation(rotation)
        for image, time in zip(images, milliseconds, strict=True):
            frame = av.VideoFrame.from_ndarray(np.asarray(image), format="rgb24")
            frame.pts = time
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
