# Models: fetched from the Hub, or trained here.


rule train:
    """Train every experiment that has a backbone."""
    input:
        GROUNDFLOW.each("results/models/{experiment}", inputs.training.trained),


rule fetch_model:
    """On the submitting host, because compute nodes may have no internet."""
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
        inputs.training.validated_prefeatures,
        backbone=inputs.training.backbone,
        sources=inputs.training.sources,
        selection="results/jobs/select_records/{experiment}",
        manifest_folder=inputs.training.prefeatures,
    output:
        directory("results/jobs/train_model/{experiment}"),
        directory("results/models/{experiment}"),
    params:
        experiment=inputs.training.settings,
        store=inputs.training.store,
    shell:
        LibraryCall("training.train:train", on="train", resumes=True)
