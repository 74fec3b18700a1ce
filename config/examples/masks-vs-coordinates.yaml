# Does a mask beat written coordinates? Both experiments use the same frozen SmolVLM and the same held-out screens.
#   snakemake -c 2 all --configfile config/examples/masks-vs-coordinates.yaml
# Only `masks` is trained on these screens. docs/baselines.md says how to read the result.
screens:
  few: {count: 64, seed: 1}
  unseen: {count: 10, seed: 2}

sources:
  few: {path: results/screens/few/screens.json, images: results/screens/few/images}

benchmarks:
  unseen: {path: results/screens/unseen/screens.json, layout: conversations}

experiments:
  masks:
    backbone: HuggingFaceTB/SmolVLM-256M-Instruct
    freeze: all
    decoder_channels: 128
    epochs: 15
    batch_size: 4
    learning_rate: 1.0e-3
  coordinates:
    generator: HuggingFaceTB/SmolVLM-256M-Instruct
