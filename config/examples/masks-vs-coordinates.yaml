# Does a mask beat written coordinates? Both runs train the same LoRA in SmolVLM, on the same screens in the same order.
#   snakemake -c 2 all --configfile config/examples/masks-vs-coordinates.yaml
# For a comparison to publish, use your own backbone and data, and add `seed: [1, 2, 3]` to the sweep.
screens:
  few: {count: 300, seed: 1}
  unseen: {count: 16, seed: 2}

sources:
  few: {path: results/screens/few/screens.json, images: results/screens/few/images}

benchmarks:
  unseen: {path: results/screens/unseen/screens.json, layout: conversations}

experiments:
  smol:
    backbone: HuggingFaceTB/SmolVLM-256M-Instruct
    sweep: {objective: [mask, coordinates]}
    freeze: vision
    queries: independent
    system_prompt: Click.
    epochs: 4
    batch_size: 1
    learning_rate: 6.0e-4
    warmup_steps: 20
    lora_dropout: 0
    decoder_channels: 128
    validation_share: 0.02
    validation_steps: 300
