# One page and a few tables for the whole config, and a table of each experiment's examples.


rule report:
    """Write the report, and all that it shows."""
    input:
        GROUNDFLOW.each("results/report.html"),


rule list_examples:
    input:
        examples="results/jobs/read_benchmark/{benchmark}/examples.jsonl",
        predictions="results/eval/{experiment}/{benchmark}/predictions.jsonl",
        outcomes="results/eval/{experiment}/{benchmark}/outcomes.jsonl",
    output:
        directory("results/jobs/list_examples/{experiment}/{benchmark}"),
        "results/eval/{experiment}/{benchmark}/examples.csv",
    localrule: True
    shell:
        LibraryCall("report.examples:write_examples")


rule write_report:
    """Reads the result of every other job. Each release writes it anew."""
    input:
        inputs.report.release,
        results=inputs.report.results,
    output:
        directory("results/jobs/write_report"),
        report("results/report.html", category="Results"),
        report("results/summary.csv", category="Results"),
        report("results/groups.csv", category="Results"),
        report("results/table.tex", category="Results"),
    params:
        workers=THREADS,
    shell:
        LibraryCall("report.page:write_report", on="cores", reads_refusals=True)
