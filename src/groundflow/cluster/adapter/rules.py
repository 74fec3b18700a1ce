"""Reads groundflow's rules into the plan's own terms."""

from collections.abc import Callable
from pathlib import PurePath
from typing import Any, Self

from snakemake.io import is_flagged

from groundflow.plan.graph import Input, Rule, Wildcards
from groundflow.plan.job import Machine


class LibraryCall(str):
    """A rule's `shell`: it runs a function of groundflow on the rule's named inputs and params, and stores the result.

    `stored_as` names the file that the last output links to, where that is not the output's own name.
    Jobs for which `together` gives the same value, and that are ready at the same time, share one process.
    """

    function: str
    stored_as: str | None
    options: dict[str, Any]

    def __new__(
        cls,
        function: str,
        *,
        on: Machine | Callable[[Wildcards], Machine] = "one core",
        resumes: bool = False,
        reads_refusals: bool = False,
        together: Callable[[Wildcards], str | None] | None = None,
        stored_as: str | None = None,
    ) -> Self:
        # With `exec`, no shell stands between the job and a SIGTERM. Progress goes to the log and to the terminal.
        self = super().__new__(cls, "exec {params.command:q} > >(trap '' INT TERM; exec tee -a {log:q} >&2) 2>&1")
        self.function, self.stored_as = function, stored_as
        self.options = {"machine": on, "resumes": resumes, "reads_refusals": reads_refusals, "together": together}
        return self


def read_rule(rule: Any) -> Rule:
    """From the rule as it was written, before a module's prefix."""
    written, call = rule.ruleinfo, rule.shellcmd
    outputs = {str(path): "" if is_flagged(path, "directory") else PurePath(path).name for path in written.output.paths}
    if call.stored_as:
        outputs[list(outputs)[-1]] = call.stored_as
    unnamed, named = written.input[:2] if written.input else ((), {})
    params = written.params[1] if written.params else {}
    inputs = {name: _input(value) for name, value in named.items()}
    return Rule(call.function, outputs, inputs, [_input(value) for value in unnamed], params, **call.options)


def _input(value: Any) -> Input:
    if is_flagged(value, "ancient"):
        return Input(value.callable or str(value), keyed=False)
    return Input(value)
