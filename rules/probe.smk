# A frozen model's second opinion on clicks and labels.


rule probe:
    """Audit the prober, and have it judge clicks and labels."""
    input:
        GROUNDFLOW.each("results/audit/{benchmark}", inputs.probing.audited_benchmarks),
        GROUNDFLOW.each("results/probe/{experiment}/{benchmark}/metrics.json", inputs.probing.judged_pairs),
        GROUNDFLOW.each("results/labels/{source}", inputs.probing.screened_sources),


rule audit_prober:
    input:
        model=inputs.probing.model,
        examples="results/jobs/read_benchmark/{benchmark}/examples.jsonl",
        images=inputs.data.benchmark_images,
    output:
        directory("results/jobs/audit_prober/{benchmark}"),
        directory("results/audit/{benchmark}"),
    params:
        settings=inputs.probing.audit_settings,
    shell:
        LibraryCall("probing.audit:audit", on="gpu")


rule judge_clicks:
    input:
        model=inputs.probing.model,
        audit=inputs.probing.audit,
        examples="results/jobs/read_benchmark/{benchmark}/examples.jsonl",
        images=inputs.data.benchmark_images,
        predictions="results/eval/{experiment}/{benchmark}/predictions.jsonl",
    output:
        directory("results/jobs/judge_clicks/{experiment}/{benchmark}"),
        "results/probe/{experiment}/{benchmark}/metrics.json",
        "results/probe/{experiment}/{benchmark}/verdicts.jsonl",
    params:
        settings=inputs.probing.settings,
    shell:
        LibraryCall("probing.verdicts:judge", on="gpu")


rule screen_labels:
    input:
        model=inputs.probing.model,
        source=inputs.probing.source,
    output:
        directory("results/jobs/screen_labels/{source}/{shard}"),
    params:
        settings=inputs.probing.scoring_settings,
        shard=lambda w: int(w.shard),
        shards=lambda w: w.config.prober.shards,
    shell:
        LibraryCall("probing.labels:screen_labels", on="gpu", resumes=True)


rule rank_labels:
    input:
        samples="results/jobs/verify_source/{source}/samples.jsonl",
        shard_folders=inputs.probing.screened_shards,
    output:
        directory("results/jobs/rank_labels/{source}"),
        directory("results/labels/{source}"),
    localrule: True
    shell:
        LibraryCall("probing.doubts:rank_labels")
