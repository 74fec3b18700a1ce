# From raw annotations and screenshots to verified samples and examples.


rule data:
    """Convert, index and verify every source and benchmark."""
    input:
        GROUNDFLOW.each("results/screens/{screens}", lambda config: config.screens),
        GROUNDFLOW.each("results/data/{source}/summary.json", lambda config: config.sources),
        GROUNDFLOW.each("results/jobs/read_benchmark/{benchmark}", lambda config: config.benchmarks),
        GROUNDFLOW.each("results/jobs/find_leaks/{benchmark}/{source}", inputs.data.pairs),


rule generate_screens:
    input:
        inputs.screens.folder,
    output:
        directory("results/jobs/generate_screens/{screens}"),
        directory("results/screens/{screens}"),
    params:
        settings=inputs.screens.settings,
        workers=THREADS,
    shell:
        LibraryCall("data.screens.generate:generate_screens", on="cores", resumes=True)


rule convert:
    input:
        files=inputs.data.source_files,
    output:
        directory("results/jobs/convert/{source}"),
        "results/data/{source}/records.jsonl",
    params:
        layout=lambda w: w.config.sources[w.source].layout,
        fields=lambda w: w.config.sources[w.source].fields,
        boxes=lambda w: w.config.sources[w.source].boxes,
    shell:
        LibraryCall("data.convert:convert")


rule index:
    """Also checks the count against `expected_records`."""
    input:
        records="results/data/{source}/records.jsonl",
    output:
        directory("results/jobs/index/{source}"),
        "results/data/{source}/records.jsonl.idx",
    localrule: True
    params:
        expected_records=lambda w: w.config.sources[w.source].expected_records,
        name=inputs.data.source_name,
    shell:
        LibraryCall("data.convert:index_records")


rule verify_images:
    input:
        inputs.data.images_place,
        records="results/data/{source}/records.jsonl",
        index="results/data/{source}/records.jsonl.idx",
        images=inputs.data.source_images,
    output:
        directory("results/jobs/verify_images/{source}/{shard}"),
    params:
        boxes=lambda w: w.config.sources[w.source].boxes,
        points=lambda w: w.config.sources[w.source].point_radius is not None,
        insist=lambda w: w.config.sources[w.source].insist,
        shard=lambda w: int(w.shard),
        shards=lambda w: w.config.sources[w.source].shards,
        workers=THREADS,
        memo=inputs.data.source_memo,
    shell:
        LibraryCall("data.verify:verify_images", on="cores", resumes=True)


rule verify_source:
    """Sets bad records and the holdout aside, and stops the run if there are too many."""
    input:
        records="results/data/{source}/records.jsonl",
        index="results/data/{source}/records.jsonl.idx",
        counts="results/jobs/convert/{source}/files.json",
        shards=inputs.data.verified_shards,
    output:
        directory("results/jobs/verify_source/{source}"),
        "results/data/{source}/rejected.jsonl",
        "results/data/{source}/dropped.jsonl",
        "results/data/{source}/summary.json",
        "results/data/{source}/audit.json",
    params:
        name=inputs.data.source_name,
        settings=inputs.data.source,
    shell:
        LibraryCall("data.finish:finish_source")


rule read_benchmark:
    input:
        inputs.data.benchmark_files,
        holdout=inputs.data.holdout,
    output:
        directory("results/jobs/read_benchmark/{benchmark}"),
    params:
        settings=inputs.data.benchmark,
        need_images=lambda w: w.config.needs_images,
        workers=THREADS,
        memo=inputs.data.benchmark_memo,
    shell:
        LibraryCall("data.benchmarks.prepare:prepare_benchmark", on="cores")


rule find_leaks:
    """Finds the benchmark's screenshots in the training data."""
    input:
        "results/jobs/read_benchmark/{benchmark}/fingerprints.jsonl",
        "results/jobs/verify_source/{source}/fingerprints.jsonl",
        benchmark=ancient("results/jobs/read_benchmark/{benchmark}"),
        benchmark_images=inputs.data.benchmark_images,
        source=ancient("results/jobs/verify_source/{source}"),
        source_images=ancient(inputs.data.source_images),
    output:
        directory("results/jobs/find_leaks/{benchmark}/{source}"),
    shell:
        LibraryCall("scoring.leakage:find_leaks")
