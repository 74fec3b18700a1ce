# What zoom and re-ranking add to one trained SmolVLM, on large screens with small targets. It runs on a CPU.
screens:
  desktops: {style: desktop, count: 48, seed: 11}
  close-ups: {style: app, count: 80, seed: 12}
  # The settings below were chosen on the desktops of seed 13, never on these.
  large: {style: desktop, count: 13, seed: 14}

sources:
  desktops: {path: results/screens/desktops/screens.json, images: results/screens/desktops/images}
  close-ups: {path: results/screens/close-ups/screens.json, images: results/screens/close-ups/images}

benchmarks:
  large: {path: results/screens/large/screens.json, layout: conversations}

experiments:
  plain:
    backbone: HuggingFaceTB/SmolVLM-256M-Instruct
    freeze: all
    decoder_channels: 128
    epochs: 15
    batch_size: 2
    learning_rate: 1.0e-3
  # A crop of 400 pixels, filling one tile, shows controls at the size that they have in the close-ups.
  zoomed: {refine: plain, zoom: true, zoom_size: 400}
  reranked: {refine: plain, rerank: true}

prober:
  model: HuggingFaceTB/SmolVLM-256M-Instruct
  view: [128, 56]
  audit_examples: 26
  clicks: 16
