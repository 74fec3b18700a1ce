"""The stated limits on what a model is asked."""

from collections.abc import Iterable

from groundflow.errors import UserError

# Real instructions are a sentence or two. Attention's memory grows with the square of the length.
MAX_INSTRUCTION_CHARACTERS = 4000


def check_instruction(instruction: str, what: str = "The instruction") -> None:
    """Refuse an instruction that is past the limit. `what` opens the message."""
    if len(instruction) > MAX_INSTRUCTION_CHARACTERS:
        raise UserError(
            f"{what} has {len(instruction):,} characters, and the limit is {MAX_INSTRUCTION_CHARACTERS:,}. "
            f"Shorten it. It starts {instruction[:40]!r}."
        )


def check_instructions(instructions: Iterable[str]) -> None:
    """As a caller gives them to a model: none is too long, and none is empty."""
    for instruction in instructions:
        check_instruction(instruction)
        if not instruction.strip():
            raise UserError("An instruction is empty. Say what to click.")
