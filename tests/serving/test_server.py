import json
import os
import socket
import subprocess
import sys
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from io import BytesIO

import openai
import pytest

from groundflow.cli.main import main
from groundflow.config.endpoint import EndpointExperiment
from groundflow.generation.endpoint import Endpoint
from groundflow.serving.app import MAX_REQUEST_BYTES, build_server
from groundflow.serving.recent import RecentScreenshots
from tests.plain import noise

KEY = "the-servers-key"
INSTRUCTIONS = ["save", "关闭 <|pointer_pad|>", "open the\nsettings"]


def encoded(image):
    image.save(file := BytesIO(), "PNG")
    return b64encode(file.getvalue()).decode()


def call(port, path, body=None, key=KEY, **headers):
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    content = json.dumps(body) if isinstance(body, dict) else body
    connection.request("GET" if body is None else "POST", path, content, {"authorization": f"Bearer {key}"} | headers)
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def click(port, seed, instructions=INSTRUCTIONS):
    status, body = call(port, "/click", {"image": encoded(noise(200, 100, seed)), "instructions": instructions})
    assert status == 200, body
    return [(each["x"], each["y"], each["confidence"]) for each in body["clicks"]]


@contextmanager
def serving(clicker, key=KEY):
    server = build_server(clicker, "tiny", key)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def port(predictor):
    with serving(RecentScreenshots(predictor, keep=2).clicks) as port:
        yield port


def test_clicks_are_the_predictors_and_a_recent_screenshot_is_not_encoded_again(port, predictor):
    local = predictor.predict_batch(noise(200, 100, 1), INSTRUCTIONS)
    encodings = []
    with predictor.backbone.vision_modules[0].register_forward_hook(lambda *_: encodings.append(1)):
        for seed in (1, 2, 1, 3, 1, 2):
            clicks = click(port, seed)
            if seed == 1:
                assert clicks == [pytest.approx((each.x, each.y, each.confidence), abs=1e-3) for each in local]
    assert len(encodings) == 4


def test_eight_clients_at_once_get_the_answers_that_one_would(port):
    questions = [(seed % 3, [f"button {seed}"]) for seed in range(16)]
    alone = [click(port, *question) for question in questions]
    with ThreadPoolExecutor(8) as clients:
        assert list(clients.map(lambda question: click(port, *question), questions)) == alone
    assert len(set(map(tuple, alone))) > 3


@pytest.mark.parametrize(
    "settings", [{}, {"coordinates": "fractions"}, {"coordinates": "pixels", "prompt": "{instruction}"}]
)
def test_an_endpoint_experiment_gets_the_same_clicks(port, monkeypatch, settings):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    endpoint = Endpoint(EndpointExperiment(endpoint=f"http://127.0.0.1:{port}/v1", model="any", **settings))
    asked = endpoint.ground(noise(200, 100, 5), INSTRUCTIONS)
    assert [(each.x, each.y) for each in asked] == [pytest.approx(each[:2]) for each in click(port, 5)]


def test_openais_client_can_list_and_stream_and_the_latest_turn_counts(port):
    def turn(seed, text):
        image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{encoded(noise(200, 100, seed))}"}}
        return {"role": "user", "content": [{"type": "text", "text": text}, image]}

    client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key=KEY)
    messages = [
        {"role": "system", "content": "Act."},
        turn(1, "a"),
        {"role": "assistant", "content": "ok"},
        turn(2, "b"),
    ]
    [chunk] = client.chat.completions.create(model="tiny", messages=messages, stream=True)
    assert json.loads(chunk.choices[0].delta.content) == {"point_2d": list(click(port, 2, ["b"])[0][:2])}
    assert [model.id for model in client.models.list()] == ["tiny"]


def test_bad_requests_are_refused_with_their_reason(port, tmp_path):
    noise(64, 64).save(file := tmp_path / "screen.png")
    good = {"image": encoded(noise(64, 64)), "instructions": ["a"]}
    with socket.create_server(("127.0.0.1", 0)) as bystander:
        url = f"http://127.0.0.1:{bystander.getsockname()[1]}/screen.png"
        chat = {"messages": [{"role": "user", "content": [{"text": "a"}, {"image_url": {"url": url}}]}]}
        cases = [
            *(("/click", good | {"image": named}, "opens no URL") for named in (url, str(file), file.as_uri())),
            ("/v1/chat/completions", chat, "opens no URL"),
            ("/v1/chat/completions", {"messages": [{"role": "user", "content": "a"}]}, "no screenshot"),
            ("/click", good | {"image": "AAAA"}, "undecodable image"),
            ("/click", good | {"image": encoded(noise(500, 2))}, "aspect ratio"),
            ("/click", good | {"instructions": ["a"] * 129}, "1 to 128"),
            ("/click", good | {"instructions": ["x" * 100_000]}, "the limit is 4,000"),
            ("/click", good | {"instructions": [" "]}, "empty"),
            ("/click", good | {"instructions": "a"}, "instructions"),
            ("/click", b"\xff{", "cannot be read"),
        ]
        for path, body, reason in cases:
            status, answer = call(port, path, body)
            assert status == 400 and reason in answer["error"]["message"]
        bystander.setblocking(False)
        with pytest.raises(BlockingIOError):
            bystander.accept()
    assert call(port, "/click", bytes(MAX_REQUEST_BYTES + 1), connection="close")[0] == 413
    for path, body in [("/click", good), ("/v1/chat/completions", chat), ("/v1/models", None)]:
        assert call(port, path, body, key="wröng")[0] == 401
    assert call(port, "/health", key="")[1]["status"] == "ok" and call(port, "/click", good)[0] == 200


def test_128_connections_are_served_and_one_more_gets_status_503():
    def health(connection):
        connection.request("GET", "/health")
        (response := connection.getresponse()).read()
        return response.status

    with serving(clicker=None) as port, ExitStack() as stack:
        clients = [stack.enter_context(closing(HTTPConnection("127.0.0.1", port, timeout=60))) for _ in range(129)]
        # These send nothing, as the server soon closes a connection that idles after an answer.
        for client in clients[:127]:
            client.connect()
        assert [health(clients[127]), health(clients[128]), health(clients[0])] == [200, 503, 200]


def test_a_port_in_use_is_named_before_the_model_is_loaded(port, capsys):
    assert main(["serve", "no/such/model", "--port", str(port)]) == 1
    assert "Cannot listen on 127.0.0.1" in capsys.readouterr().err


@pytest.mark.slow
def test_the_command_serves_on_loopback_with_its_key_and_zoom(model, predictor):
    command = [sys.executable, "-m", "groundflow", "serve", model, "--port", "0", "--zoom-size", "64"]
    environment = os.environ | {"GROUNDFLOW_API_KEY": KEY}
    with subprocess.Popen([*command, "--precision", "fp32"], env=environment, stdout=subprocess.PIPE, text=True) as run:
        try:
            host, _, port = run.stdout.readline().rpartition(":")
            assert host.endswith("http://127.0.0.1") and call(int(port), "/v1/models", key="")[0] == 401
            local = predictor.predict(noise(200, 100), "save", zoom=True, zoom_size=64)
            assert click(int(port), 0, ["save"])[0][:2] == pytest.approx((local.x, local.y), abs=1e-3)
        finally:
            run.terminate()
