# The output of a backbone's frozen part, computed once and checked before training.


rule prefeatures:
    """Extract and validate every experiment's prefeatures. `all` leaves out the experiments that store none."""
    input:
        GROUNDFLOW.each("results/validation/{experiment}.json", inputs.prefeatures.with_prefeatures),
        GROUNDFLOW.each("results/validation/{experiment}.json", inputs.training.trained, in_all=False),


rule select_records:
    """Applies the length limit, `max_targets`, label screening and the validation split."""
    input:
        backbone=inputs.training.backbone,
        sources=inputs.training.sources,
        label_scores=inputs.training.label_scores,
    output:
        directory("results/jobs/select_records/{experiment}"),
    params:
        experiment=inputs.training.selection_settings,
    shell:
        LibraryCall("training.selection:select")


rule list_reads:
    """What a run that `max_steps` cuts short will read. Nothing else is extracted for it."""
    input:
        selection="results/jobs/select_records/{experiment}",
    output:
        directory("results/jobs/list_reads/{experiment}"),
    localrule: True
    params:
        experiment=inputs.training.settings,
        weights=inputs.training.weights,
    shell:
        LibraryCall("training.reads:list_reads")


rule extract_vision:
    """Waits for the selection, which refuses what cannot be trained before that costs any GPU time."""
    input:
        ancient("results/jobs/select_records/{experiment}"),
        backbone=inputs.training.backbone,
        sources=inputs.training.sources,
        reads=inputs.prefeatures.shared_reads,
    output:
        directory("results/jobs/extract_vision/{experiment}/{shard}"),
    params:
        settings=inputs.prefeatures.vision_settings,
        pool=inputs.prefeatures.vision_pool,
        shard=lambda w: int(w.shard),
        shards=lambda w: w.config.experiments[w.experiment].shards,
    shell:
        LibraryCall("prefeatures.extract:extract_vision", on="gpu", resumes=True)


rule extract_crops:
    """The vision features of the crops that `augment` adds."""
    input:
        backbone=inputs.training.backbone,
        sources=inputs.training.sources,
        selection="results/jobs/select_records/{experiment}",
        reads=inputs.prefeatures.reads,
    output:
        directory("results/jobs/extract_crops/{experiment}/{shard}"),
    params:
        experiment=inputs.training.data_settings,
        pool=inputs.prefeatures.vision_pool,
        shard=lambda w: int(w.shard),
        shards=lambda w: w.config.experiments[w.experiment].shards,
    shell:
        LibraryCall("training.prefeatures:extract_crops", on="gpu", resumes=True)


rule extract_language:
    input:
        backbone=inputs.training.backbone,
        selection="results/jobs/select_records/{experiment}",
        vision_folders=inputs.prefeatures.vision_shards,
        reads=inputs.prefeatures.reads,
    output:
        directory("results/jobs/extract_language/{experiment}/{shard}"),
    params:
        experiment=inputs.training.data_settings,
        pool=inputs.prefeatures.language_pool,
        shard=lambda w: int(w.shard),
        shards=lambda w: w.config.experiments[w.experiment].shards,
    shell:
        LibraryCall("training.prefeatures:extract_language", on="gpu", resumes=True)


rule write_manifest:
    input:
        revision=inputs.prefeatures.revision,
        folders=inputs.prefeatures.all_shards,
    output:
        directory("results/jobs/write_manifest/{experiment}"),
        directory("results/prefeatures/{experiment}"),
    localrule: True
    params:
        experiment=inputs.training.data_settings,
    shell:
        LibraryCall("prefeatures.manifest:write_manifest")


rule validate_prefeatures:
    input:
        backbone=inputs.training.backbone,
        selection="results/jobs/select_records/{experiment}",
        manifest_folder="results/prefeatures/{experiment}",
        reads=inputs.prefeatures.reads,
    output:
        directory("results/jobs/validate_prefeatures/{experiment}"),
        "results/validation/{experiment}.json",
    params:
        experiment=inputs.training.data_settings,
        store=inputs.training.store,
        threads=THREADS,
    shell:
        LibraryCall("training.expected:validate", on="cores", resumes=True, stored_as="validation.json")
