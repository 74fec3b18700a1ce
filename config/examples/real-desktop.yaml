# Renders desktop-like pages, trains SmolVLM on them, and scores it on real screenshots that it has never seen.
# It runs on a CPU, and needs Chromium and the `harvest` extra.
screens:
  widgets: {style: widgets, count: 100, seed: 1, viewports: [[1024, 768]], scales: [1]}

sources:
  widgets: {path: results/screens/widgets/screens.json, images: results/screens/widgets/images}

benchmarks:
  desktop: {path: ../shared/data/desktop, layout: screenspot-pro}

experiments:
  plain:
    backbone: HuggingFaceTB/SmolVLM-256M-Instruct
    freeze: all
    read_attention: true
    location_loss: 1
    # Close-ups of the size that zoom takes.
    augment: {share: 0.6, crop: [0.35, 0.46], scale: [1, 1]}
    decoder_channels: 64
    epochs: 30
    batch_size: 4
    learning_rate: 2.0e-3
    warmup_steps: 20
    weight_decay: 1.0
  best: {refine: plain, zoom: true}
