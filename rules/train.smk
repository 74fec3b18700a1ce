# Models: fetched from the Hub, or trained here.


rule train:
    """Train every experiment that has a backbone."""
    input:
        GROUNDFLOW.each("results/models/{experiment}", inputs.training.trained),


rule fetch_model:
    """On the submitting host, because compute nodes may have no internet."""
    input:
        inputs.paths.local_adapter,
    output:
        directory("results/jobs/fetch_model/{model}"),
    localrule: True
    params:
        name=inputs.paths.hub_name,
        revision=inputs.paths.hub_revision,
    shell:
        LibraryCall("cache.fetch:fetch_model")


rule train_model:
    input:
        inputs.prefeatures.validated,
        backbone=inputs.training.backbone,
        sources=inputs.training.sources,
        selection="results/jobs/select_records/{experiment}",
        manifest_folder=inputs.prefeatures.manifest,
    output:
        directory("results/jobs/train_model/{experiment}"),
        directory("results/models/{experiment}"),
    params:
        experiment=inputs.training.settings,
        weights=inputs.training.weights,
        store=inputs.training.store,
        board=inputs.training.board,
        make_generator=inputs.training.make_generator,
    shell:
        LibraryCall("training.train:train", on="train", resumes=True)


rule predict_snapshots:
    input:
        inputs.evaluation.snapshot_base,
        snapshots="results/jobs/train_model/{experiment}/snapshots",
        questions="results/jobs/read_benchmark/{benchmark}/questions.jsonl",
        images=inputs.data.benchmark_images,
    output:
        directory("results/jobs/predict_snapshots/{experiment}/{benchmark}"),
    params:
        load=inputs.evaluation.snapshot_grounder,
        folder_argument=inputs.evaluation.snapshot_argument,
    shell:
        LibraryCall("grounders.snapshots:predict_snapshots", on="gpu", resumes=True)


rule score_snapshots:
    input:
        examples="results/jobs/read_benchmark/{benchmark}/examples.jsonl",
        predictions="results/jobs/predict_snapshots/{experiment}/{benchmark}",
    output:
        directory("results/jobs/score_snapshots/{experiment}/{benchmark}"),
        "results/eval/{experiment}/{benchmark}/snapshots.json",
    localrule: True
    shell:
        LibraryCall("scoring.snapshots:score_snapshots")
