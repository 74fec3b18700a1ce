# Swaps a tenth of the labels of the demo's screens, and has the prober rank all labels by doubt.
# Compare the top of results/labels/noisy/labels.jsonl with results/screens/noisy/swapped.jsonl.
screens:
  noisy: {count: 20, seed: 1, swapped_labels: 0.1}

sources:
  noisy: {path: results/screens/noisy/screens.json, images: results/screens/noisy/images}

prober:
  model: HuggingFaceTB/SmolVLM-256M-Instruct
  view: [128, 56]
  screen_labels: [noisy]
