# Audits the prober on screens like the demo's, and has it rank labels of which a tenth are swapped.
# Compare the top of results/labels/noisy/labels.jsonl with results/screens/noisy/swapped.jsonl.
screens:
  noisy: {count: 20, seed: 1, swapped_labels: 0.1}
  test: {count: 30, seed: 2}

sources:
  noisy: {path: results/screens/noisy/screens.json, images: results/screens/noisy/images}

benchmarks:
  held-out: {path: results/screens/test/screens.json, layout: conversations}

prober:
  model: HuggingFaceTB/SmolVLM-256M-Instruct
  view: [128, 56]
  audit_examples: 44
  screen_labels: [noisy]
