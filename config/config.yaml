# The demo: draws application screens, trains on some, and evaluates and probes on others.
# `snakemake -c 4 all --configfile my.yaml` replaces this file with yours. `groundflow docs config` lists every setting.
screens:
  train: {count: 130, seed: 1}
  test: {count: 24, seed: 2}

sources:
  screens: {path: results/screens/train/screens.json, images: results/screens/train/images}

benchmarks:
  held-out: {path: results/screens/test/screens.json, layout: conversations}

experiments:
  demo:
    backbone: HuggingFaceTB/SmolVLM-256M-Instruct
    freeze: all
    decoder_channels: 128
    epochs: 25
    batch_size: 4
    learning_rate: 7.0e-4
    warmup_steps: 30
    weight_decay: 3.0

prober:
  model: HuggingFaceTB/SmolVLM-256M-Instruct
  audit_examples: 44
  clicks: 32
