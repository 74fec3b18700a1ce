"""What a model that writes its click is asked."""

import re

from groundflow.backbones.writer import Question
from groundflow.config.answers import NUMBER, AnswerSettings
from groundflow.generation.coordinates import Space
from groundflow.generation.forms import Form


def default_prompt(form: Form) -> str:
    shape = NUMBER.sub(r"\1", form.template)
    return (
        "Locate the element that this instruction refers to: {instruction}\n"
        f"Give its {'centre' if len(form.names) == 2 else 'box'} as {shape}, "
        "with x from 0 to {width} and y from 0 to {height}."
    ) + (f" If there is no such element, answer {form.refusal}" if form.refusal else "")


def filled(text: str, instruction: str, space: Space) -> str:
    values = {"instruction": instruction, "width": str(space.width), "height": str(space.height)}
    # One pass, so that braces in an instruction, or JSON in the prompt, stay as they are.
    return re.sub(r"\{(instruction|width|height)\}", lambda match: values[match[1]], text)


def question(settings: AnswerSettings, instruction: str, space: Space) -> Question:
    before, _, after = (settings.prompt or default_prompt(Form(settings))).rpartition("{image}")
    system = settings.system_prompt and filled(settings.system_prompt, instruction, space)
    return Question(system, filled(before, instruction, space), filled(after, instruction, space))


def read_default_question(text: str) -> tuple[str, Space] | None:
    """The instruction and the space, where the text is the question that an experiment asks by default."""
    pattern = re.escape(default_prompt(Form(AnswerSettings.model_validate({}))))
    for name, group in {"instruction": "(.*)", "width": r"([1-9]\d{0,8})", "height": r"([1-9]\d{0,8})"}.items():
        pattern = pattern.replace(re.escape(f"{{{name}}}"), group)
    match = re.fullmatch(pattern, text, re.DOTALL)
    return (match[1], Space(int(match[2]), int(match[3]))) if match else None
