"""The jobs that a config asks for, their keys, and which of them have to run."""


def __getattr__(name: str) -> None:
    if name == "snapshot":  # The rules that 0.1.0 copied into a working folder import this first.
        raise SystemExit("Error: this folder's Snakefile is from groundflow 0.1.0. Run `groundflow init .` here.")
    raise AttributeError(name)
