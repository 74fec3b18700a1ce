"""Running a grounder over a benchmark, in shards that resume after a kill."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from pathlib import Path
from threading import Event

import msgspec
from tqdm import tqdm

from groundflow.cache.locks import locked
from groundflow.data.examples import Example, Question
from groundflow.data.images import open_image
from groundflow.data.jsonl import iter_jsonl, read_jsonl, write_jsonl
from groundflow.data.predictions import Prediction
from groundflow.grounders.base import Grounder, Refiner, threads_of

PREDICTIONS = "predictions.jsonl"


def predict(
    load: Callable[[], Grounder],
    questions: Path,
    images: Path,
    shard: int,
    shards: int,
    out: Path,
    first_looks: Path | None = None,
) -> None:
    """A screenshot's questions go to one shard, and to one call. `first_looks` are for a refinement to start from."""
    by_screenshot = defaultdict(list)
    for question in iter_jsonl(questions, Question):
        by_screenshot[question.sha256].append(question)
    mine = list(by_screenshot.values())[shard::shards]
    path = out / PREDICTIONS
    answered = _answered(path)
    # Half a screenshot's answers are redone, so that a resumed run computes just what an unbroken one does.
    done = [group for group in mine if all(question.id in answered for question in group)]
    remaining = [group for group in mine if any(question.id not in answered for question in group)]
    if remaining:
        with path.open("ab") as file:
            first = {each.id: each for each in iter_jsonl(first_looks, Prediction)} if first_looks else {}
            grounder = load()
            answers = _answers(partial(_answer, grounder, images, first), remaining, threads_of(grounder))
            for predictions in tqdm(answers, "Predicting", len(mine), initial=len(done), unit="screenshot"):
                file.write(msgspec.json.Encoder().encode_lines(predictions))
                file.flush()
    # Answers were saved as they came, and the result must not depend on that order.
    found = {prediction.id: prediction for prediction in iter_jsonl(path, Prediction)}
    write_jsonl(ordered := path.with_suffix(".ordered"), (found[question.id] for group in mine for question in group))
    ordered.replace(path)


def predict_in_turn(
    load: Callable[[], Grounder], questions: Path, images: Path, turn: Path, out: Path, first_looks: Path | None = None
) -> None:
    """All of a benchmark, once no other job holds the lock `turn`."""
    with locked(turn):
        predict(load, questions, images, 0, 1, out, first_looks)


def merge(examples: Path, shard_folders: Sequence[Path], out: Path) -> None:
    found = {each.id: each for folder in shard_folders for each in iter_jsonl(folder / PREDICTIONS, Prediction)}
    write_jsonl(out / PREDICTIONS, (found[each.id] for each in iter_jsonl(examples, Example) if each.id in found))


def _answered(path: Path) -> set[str]:
    """Cuts off a line that a kill left unfinished."""
    with path.open("a+b") as file:
        file.seek(0)
        file.truncate(file.read().rfind(b"\n") + 1)
    return {prediction.id for prediction in read_jsonl(path, Prediction)}


def _answers(
    answer: Callable[[list[Question]], list[Prediction]], groups: list[list[Question]], threads: int
) -> Iterator[list[Prediction]]:
    """As they come. After a failure no screenshot is begun, and those under way are finished before it is raised."""
    if threads == 1:  # On a CPU, a model runs about 15% slower outside the thread that loaded it.
        yield from map(answer, groups)
        return
    failed = Event()

    def unless_failed(questions: list[Question]) -> list[Prediction]:
        try:
            return [] if failed.is_set() else answer(questions)
        except BaseException:
            failed.set()
            raise

    workers = ThreadPoolExecutor(threads)
    try:
        futures = [workers.submit(unless_failed, group) for group in groups]
        yield from (each.result() for each in as_completed(futures) if not each.exception() and each.result())
        for future in futures:
            future.result()
    finally:
        workers.shutdown(cancel_futures=True)


def _answer(
    grounder: Grounder, images: Path, first_looks: dict[str, Prediction], questions: list[Question]
) -> list[Prediction]:
    opened = partial(open_image, images / questions[0].image, questions[0].sha256)
    instructions = [question.instruction for question in questions]
    if first_looks and isinstance(grounder, Refiner):
        clicks = grounder.improve(opened, instructions, [first_looks[question.id].click() for question in questions])
    else:
        clicks = grounder.ground(opened(), instructions)
    return [Prediction.from_click(question.id, click) for question, click in zip(questions, clicks, strict=True)]
