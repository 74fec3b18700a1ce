# The larger setting of real-desktop.yaml, for one GPU: thirty times as many pages, and LoRA in the whole model.
# Rendering the pages needs Chromium and the `harvest` extra, and no GPU.
screens:
  widgets: {style: widgets, count: 3000, seed: 1, viewports: [[1024, 768]], scales: [1]}

sources:
  widgets: {path: results/screens/widgets/screens.json, images: results/screens/widgets/images}

benchmarks:
  desktop: {path: ../shared/data/desktop, layout: screenspot-pro}

experiments:
  plain:
    backbone: HuggingFaceTB/SmolVLM-256M-Instruct
    read_attention: true
    location_loss: 1
    # Close-ups of the size that zoom takes.
    augment: {share: 0.55, crop: [0.35, 0.46], scale: [1, 1]}
    decoder_channels: 256
    lora_rank: 64
    lora_alpha: 64
    lora_dropout: 0
    max_steps: 900
    batch_size: 24
    pack_tokens: 32000
    learning_rate: 6.0e-4
    warmup_steps: 30
    weight_decay: 0.1
  best: {refine: plain, zoom: true}
