# Each experiment's clicks on each benchmark, and their scores.


rule evaluate:
    """Score every experiment on every benchmark."""
    input:
        GROUNDFLOW.each("results/eval/{experiment}/{benchmark}/metrics.json", inputs.evaluation.pairs),
        GROUNDFLOW.each("results/eval/{experiment}/{benchmark}/examples.csv", inputs.evaluation.pairs),
        GROUNDFLOW.each("results/eval/{experiment}/{benchmark}/snapshots.json", inputs.evaluation.pairs_with_snapshots),


rule predict:
    """A model is loaded once: its first job also does those that are waiting, each under its own key."""
    input:
        inputs.evaluation.versions,
        load=inputs.evaluation.grounder,
        first_looks=inputs.evaluation.first_looks,
        questions="results/jobs/read_benchmark/{benchmark}/questions.jsonl",
        images=inputs.data.benchmark_images,
    output:
        directory("results/jobs/predict/{experiment}/{benchmark}/{shard}"),
    params:
        shard=lambda w: int(w.shard),
        shards=inputs.evaluation.shards,
    shell:
        LibraryCall(
            "grounders.run:predict", on=inputs.evaluation.machine, resumes=True, together=inputs.evaluation.same_model
        )


rule ask_endpoint:
    """On the submitting host, because compute nodes may have no network. The key stays in its environment."""
    input:
        load=inputs.evaluation.grounder,
        first_looks=inputs.evaluation.first_looks,
        questions="results/jobs/read_benchmark/{benchmark}/questions.jsonl",
        images=inputs.data.benchmark_images,
    output:
        directory("results/jobs/ask_endpoint/{experiment}/{benchmark}"),
    localrule: True
    params:
        turn=inputs.evaluation.endpoint_turn,
    shell:
        LibraryCall("grounders.run:predict_in_turn", resumes=True)


rule import_predictions:
    """Takes in someone else's clicks."""
    input:
        inputs.evaluation.imported_files,
        examples="results/jobs/read_benchmark/{benchmark}/examples.jsonl",
    output:
        directory("results/jobs/import_predictions/{experiment}/{benchmark}"),
    localrule: True
    params:
        settings=inputs.evaluation.imported,
    shell:
        LibraryCall("data.imported:import_predictions")


rule collect_predictions:
    input:
        examples="results/jobs/read_benchmark/{benchmark}/examples.jsonl",
        shard_folders=inputs.evaluation.clicks,
    output:
        directory("results/jobs/collect_predictions/{experiment}/{benchmark}"),
        "results/eval/{experiment}/{benchmark}/predictions.jsonl",
    localrule: True
    shell:
        LibraryCall("grounders.run:merge")


rule score:
    input:
        examples="results/jobs/read_benchmark/{benchmark}/examples.jsonl",
        predictions="results/eval/{experiment}/{benchmark}/predictions.jsonl",
        leaks=inputs.evaluation.leaks,
        known_data=inputs.evaluation.known_data,
    output:
        directory("results/jobs/score/{experiment}/{benchmark}"),
        "results/eval/{experiment}/{benchmark}/metrics.json",
        "results/eval/{experiment}/{benchmark}/outcomes.jsonl",
    localrule: True
    shell:
        LibraryCall("scoring.metrics:score")
