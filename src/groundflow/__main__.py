from groundflow.cli.main import program

raise SystemExit(program())
