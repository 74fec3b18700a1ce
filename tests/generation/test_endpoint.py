import subprocess
import sys
import threading
import traceback
from types import SimpleNamespace

import pytest
from PIL import Image
from pydantic import ValidationError

from groundflow.backbones.folders import model_folder
from groundflow.config.endpoint import EndpointExperiment
from groundflow.config.generation import GeneratorExperiment
from groundflow.config.probing import RefinedExperiment
from groundflow.errors import UserError
from groundflow.generation import client
from groundflow.generation.endpoint import Endpoint
from groundflow.generation.load import load_generator
from groundflow.grounders.refine import Refined
from tests.endpoint import endpoint_server, free_port, is_listening, point_at_white, reply, screenshot_of
from tests.project import wait_for

KEY = "sk-test-0123456789"
AT_ONCE = {"retry-after-ms": "1"}
SCREEN = Image.new("RGB", (2000, 1000))
SCREEN.paste("white", (1500, 200, 1511, 211))


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with endpoint_server() as server:
        yield server


def endpoint(url, **settings):
    return Endpoint(EndpointExperiment(**{"endpoint": url, "model": "pointer"} | settings))


def test_a_request_holds_the_prompts_the_resized_screenshot_and_the_key(server):
    server.answer = lambda _: reply("(70,28)")
    settings = {"preset": "gta1", "system_prompt": "{width}x{height}", "prompt": "Find {instruction}{image}!"}
    settings |= {"max_pixels": 50_000, "extra_body": {"max_tokens": None, "seed": 1}}
    [click] = endpoint(server.url, **settings).ground(SCREEN, ["{width}"])
    [request] = server.requests
    system, user = request["messages"]
    assert screenshot_of(request).size == (308, 140) and system == {"role": "system", "content": "308x140"}
    assert [part.get("text") for part in user["content"]] == ["Find {width}", None, "!"]
    assert (request["authorization"], request["temperature"], request["seed"]) == (f"Bearer {KEY}", 0, 1)
    assert "max_tokens" not in request
    assert (click.x, click.y) == pytest.approx((70 / 308 * 2000, 200))


@pytest.mark.parametrize(
    ("settings", "sent", "counted"),
    [
        ({"coordinates": "pixels"}, (1920, 1080), (1920, 1080)),
        ({"coordinates": "resized-pixels", "max_pixels": 10**7}, (1932, 1092), (1932, 1092)),
        (
            {"coordinates": "pixels", "max_pixels": 10**7, "system_prompt": "{width}x{height}"},
            (1932, 1092),
            (1920, 1080),
        ),
    ],
)
def test_pixels_count_a_size_that_the_model_saw_or_was_told(server, settings, sent, counted):
    server.answer = lambda _: reply(f"({counted[0] // 2},{counted[1] // 2})")
    asked = endpoint(server.url, prompt="{instruction}", answer="({x},{y})", **settings)
    [click] = asked.ground(Image.new("RGB", (1920, 1080)), ["the middle"])
    assert screenshot_of(server.requests[0]).size == sent and (click.x, click.y) == (960, 540)


def test_zoom_asks_again_on_a_crop_and_stays_concurrent(server):
    zoomed = Refined(lambda: endpoint(server.url), RefinedExperiment(refine="a", zoom=True, zoom_size=100), None)
    [click] = zoomed.ground(SCREEN, ["white"])
    assert [screenshot_of(request).size for request in server.requests] == [(2000, 1000), (100, 100)]
    assert (click.x, click.y, zoomed.threads) == pytest.approx((1505.5, 205.5, 8), abs=0.1)


def test_requests_overlap_up_to_the_limit(server):
    together, now, seen = threading.Barrier(3, timeout=30), [], []

    def answer(request):
        now.append(1)
        together.wait()
        seen.append(len(now))
        together.wait()
        now.pop()
        return reply("no")

    server.answer = answer
    endpoint(server.url, concurrency=3).ground(Image.new("RGB", (8, 8)), list("abcdef"))
    assert max(seen) == 3


def test_passing_faults_are_retried(server):
    faults = [None, (429, "slow down", AT_ONCE), (503, "busy", AT_ONCE), (200, "<html>"), reply(None, "abort")]
    server.answer = lambda request: faults.pop(0) if faults else point_at_white(request)
    [click] = endpoint(server.url).ground(SCREEN, ["white"])
    assert (click.x, click.y, len(server.requests)) == pytest.approx((1505.5, 205.5, 6), abs=1)


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ((500, f"down, {KEY}", AT_ONCE), r"status 500: down, \[key\]"),
        ((429, "later", AT_ONCE), "requests_per_minute"),
        ((401, f"bad key {KEY[:12]}***"), "Check the key in OPENAI_API_KEY"),
        ((400, "too many tokens"), "too many tokens"),
        ((200, {"error": KEY}), "sent no chat completion"),
        ((200, {"choices": []}), "sent no chat completion"),
        (None, "cannot be reached"),
    ],
)
def test_a_lasting_fault_is_an_error_that_hides_the_key(server, response, message):
    server.answer = lambda _: response
    with pytest.raises(UserError, match=message) as raised:
        endpoint(server.url, retries=1).ground(Image.new("RGB", (8, 8)), ["a"])
    assert KEY[:12] not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    ("response", "text"),
    [(reply(f"Who is {KEY}?"), "Who is [key]?"), (reply(None), ""), (reply('"point_2d": [1, 2', "length"), "2…")],
)
def test_an_answer_that_does_not_parse_keeps_its_text(server, response, text):
    server.answer = lambda _: response
    [click] = endpoint(server.url).ground(Image.new("RGB", (8, 8)), ["a"])
    assert click.x is None and click.unparsed.endswith(text)


def test_a_rate_and_a_retry_after_hold_every_request_back(monkeypatch):
    clock = [100.0]
    monkeypatch.setattr(client, "time", SimpleNamespace(monotonic=lambda: sum(clock), sleep=clock.append))
    limiter, starts = client.RateLimiter(per_minute=30), []
    for status in (200, 429, 200, 200):
        limiter.wait(None)
        starts.append(sum(clock))
        limiter.note_retry_after(SimpleNamespace(status_code=status, headers={"retry-after": "7"}))
    assert starts == [100, 102, 109, 111]


def test_an_overlong_instruction_is_not_sent(server):
    with pytest.raises(UserError, match="the limit is"):
        endpoint(server.url).ground(SCREEN, ["a", "x" * 100_000])
    assert not server.requests


@pytest.mark.parametrize(
    "settings",
    [
        {"endpoint": f"http://me:{KEY}@127.0.0.1/v1"},
        {"endpoint": f"http://127.0.0.1/v1?key={KEY}"},
        {"endpoint": "127.0.0.1:8000"},
        {"api_key_env": KEY},
        {"prompt": "{instruction}"},
        {"coordinates": "resized-pixels"},
        {"coordinates": "pixels", "prompt": "{instruction}", "max_pixels": 10_000_000},
        {"coordinates": "pixels", "prompt": "{instruction}", "min_pixels": 50_000},
    ],
)
def test_settings_that_would_leak_or_mislead_are_refused(settings):
    with pytest.raises(ValidationError) as raised:
        EndpointExperiment(**{"endpoint": "http://127.0.0.1/v1", "model": "a"} | settings)
    assert KEY not in raised.value.errors()[0]["msg"]


def test_asking_an_endpoint_imports_no_torch():
    code = "import sys, groundflow.generation.endpoint, groundflow.grounders.refine, groundflow.grounders.run"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"], check=True)


@pytest.mark.slow
def test_transformers_serve_answers_as_the_local_model_does(tmp_path):
    folder, port = model_folder("HuggingFaceTB/SmolVLM-256M-Instruct"), free_port()
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", str(folder), "--device", "cpu"]
    command += ["--dtype", "float32", "--host", "127.0.0.1", "--port", str(port)]
    settings = {"prompt": "{instruction}", "answer": "({x}, {y})", "coordinates": "pixels", "max_answer_tokens": 12}
    image, instructions = Image.new("RGB", (800, 100), "red"), ["What colour is this?", "Repeat this: (12, 34)"]
    with (tmp_path / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            wait_for(lambda: is_listening(port) or process.poll() is not None)
            assert process.poll() is None, (tmp_path / "log").read_text()
            served = endpoint(f"http://127.0.0.1:{port}/v1", model=str(folder), **settings).ground(image, instructions)
        finally:
            process.kill()
    experiment = GeneratorExperiment(generator="smol", constrained=False, precision="fp32", **settings)
    local = load_generator(folder, experiment).ground(image, instructions)
    assert "red" in served[0].unparsed.lower()
    for theirs, ours in zip(served, local, strict=True):
        assert (theirs.x, theirs.y, (theirs.unparsed or "").strip()) == (ours.x, ours.y, (ours.unparsed or "").strip())
