"""What an element can be called, and the many ways to ask for it."""

import re
from collections.abc import Callable
from random import Random
from typing import Literal, NamedTuple

from groundflow.data.screens.harvest.elements import Element
from groundflow.data.screens.vocabulary import icon_named, listed, table

MAX_WORDS, MAX_LETTERS = 10, 80


class Name(NamedTuple):
    text: str
    kind: Literal["text", "value", "icon", "function"]
    """Words that are shown; what a field holds; what an icon is called; what it does."""
    weight: float = 1.0


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def names_of(element: Element) -> list[Name]:
    """The chief one first. Empty where nothing says what the element is."""
    text, spoken = _short(element.text), _short(element.accessible_name)
    if element.role in ("field", "dropdown"):
        caption, value = text or spoken, _short(element.value)
        return [Name(caption, "text")] * bool(caption) + [Name(value, "value", 0.6)] * bool(words_of(value))
    if words_of(text):
        return [Name(text, "text")]
    if element.role in ("checkbox", "radio", "switch", "slider"):
        return [Name(spoken, "text")] * bool(spoken)
    names = [Name(spoken, "icon")] * bool(words_of(spoken))
    # The page's own name for an icon outranks its picture: a cross may close, clear or delete.
    if icon := icon_named([spoken] if names else [*element.glyphs, text]):
        names += [Name(name, "icon", 0.5 / len(icon.names)) for name in icon.names]
        names += [Name(function, "function", 2 / len(icon.functions)) for function in icon.functions]
    return names or [Name(text, "text")] * bool(text)


def instruction(element: Element, name: Name, position: str, fits_only: Callable[[str], bool], rng: Random) -> str:
    """`fits_only` says whether other words for the element would fit no other one."""
    forms = table("wordings")
    text = name.text
    if name.kind == "text" and not position and rng.random() < 0.3 and fits_only(loose := _loosely(text, rng)):
        text = loose
    if name.kind == "icon" or rng.random() < 0.45:
        text = " ".join(word.lower() if word.istitle() else word for word in text.split())

    if position:
        noun = "icon" if name.kind in ("icon", "function") else forms["nouns"][element.role]
        form = rng.choice(forms["placed function" if name.kind == "function" else "placed"])
        return form.format(text, noun=noun, position=position)
    if name.kind != "text":
        kind = f"{element.role} value" if name.kind == "value" else name.kind
    elif element.role in ("button", "menu item", "link") and _is_command(text) and rng.random() < 0.55:
        kind, text = "function", _as_sentence(text, rng)
    elif element.role in ("checkbox", "switch"):
        kind = f"{element.role} {'on' if element.checked else 'off'}"
    else:
        kind = element.role
    form = rng.choice(forms["any" if name.kind == "text" and kind != "function" and rng.random() < 0.3 else kind])
    worded = form.format(text, value=_short(element.value) or "its value")
    return worded[0].upper() + worded[1:] if rng.random() < 0.2 and not form.startswith("{") else worded


def invented_instruction(element: Element, name: Name, rng: Random) -> str:
    """People say what they are after, in words that are not all on the element: "use the Draft template"."""
    forms = table("wordings")["invented"]
    form = rng.choice(forms.get(element.role, []) + forms["any"])
    text = name.text.lower() if rng.random() < 0.3 else name.text
    return form.format(text, verb=listed(rng, "verbs"), noun=listed(rng, "nouns"), adjective=listed(rng, "adjectives"))


def _short(text: str) -> str:
    """Without a trailing colon, ellipsis or arrow. `<image>` would be cut from an instruction."""
    words = text.replace("<image>", "image").split()[:MAX_WORDS]
    return " ".join(words)[:MAX_LETTERS].rstrip(" :….*›»▾▼→") or " ".join(words)[:MAX_LETTERS]


def _is_command(text: str) -> bool:
    return text.split()[0].lower() in table("words")["verbs"]


def _loosely(text: str, rng: Random) -> str:
    """As someone says it from memory: with another verb, a word less, or its words in another order."""
    first, *rest = words = text.split()
    if others := table("wordings")["synonyms"].get(first.lower()):
        return " ".join([rng.choice(others), *rest])
    if len(words) > 2:
        return " ".join(word for word in rng.choice((words[:-1], rest)) if word != "&")
    if len(words) == 2 and all(word.lower().removesuffix("s") in table("words")["nouns"] for word in words):
        return f"{words[1]} {rng.choice(('of the', 'for'))} {first}"
    return text


def _as_sentence(command: str, rng: Random) -> str:
    """From "Rename Folder" to "rename this folder"."""
    forms, (verb, *rest) = table("wordings"), command.split()
    if not rest:
        rest = [rng.choice(forms["objects"])] if rng.random() < 0.6 else []
    elif rest[0].lower() in forms["prepositions"] and len(rest) > 1:
        rest.insert(0, rng.choice(forms["objects"]))
    elif rest[0].lower() not in forms["no article"] and rng.random() < 0.75:
        rest.insert(0, rng.choice(forms["articles"]))
    return " ".join([verb.lower(), *rest])
