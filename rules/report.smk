# One page and a few tables for the whole config, and a table of each experiment's examples.


rule report:
    """Write the report, and all that it shows."""
    input:
        GROUNDFLOW.each("results/report.html"),
        GROUNDFLOW.each("results/jobs/write_model_card/{experiment}", inputs.training.trained),


rule write_model_card:
    """The card is also copied to results/models/<experiment>/README.md, unless the user has edited that."""
    input:
        training="results/jobs/train_model/{experiment}/training.json",
        sources=inputs.cards.sources,
        scores=inputs.cards.scores,
    output:
        directory("results/jobs/write_model_card/{experiment}"),
    localrule: True
    params:
        name=lambda w: w.experiment,
        hub_backbone=inputs.cards.hub_backbone,
        experiment=inputs.training.settings,
    shell:
        LibraryCall("serving.card:write_card")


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
