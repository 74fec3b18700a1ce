"""`groundflow serve`: the first instruction on a screenshot against a further one, as a client times them.

python -m benchmarks.serving results/models/demo
"""

import json
import os
import subprocess
import sys
import time
from base64 import b64encode
from io import BytesIO
from statistics import median
from urllib.request import urlopen

from tests.plain import noise

SCREENSHOTS = 5
INSTRUCTIONS = ["Click Save", "Open the settings of the second tab"]


def seconds(url, image, instruction):
    body = json.dumps({"image": image, "instructions": [instruction]}).encode()
    start = time.perf_counter()
    with urlopen(f"{url}/click", body) as reply:
        assert len(json.load(reply)["clicks"]) == 1
    return time.perf_counter() - start


def run(arguments):
    command = [sys.executable, "-m", "groundflow", "serve", *arguments, "--port", "0"]
    environment = os.environ | {"GROUNDFLOW_API_KEY": ""}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            url, times = server.stdout.readline().split()[-1], []
            for seed in range(1 + SCREENSHOTS):
                # Blocks of colour, so that the file is about as large as a real screenshot's.
                noise(480, 270, seed).resize((1920, 1080), 0).save(file := BytesIO(), "PNG")
                times.append([seconds(url, b64encode(file.getvalue()).decode(), text) for text in INSTRUCTIONS])
        finally:
            server.terminate()
    first, further = map(median, zip(*times[1:], strict=True))  # The first screenshot only warms the server up.
    return {"case": "serve", "ratio": first / further, "first_seconds": first, "further_seconds": further}


if __name__ == "__main__":
    print(json.dumps(run(sys.argv[1:]), indent=2))
