# Trains on 14 real screenshots, and evaluates on those (group `seen`) and on six others (group `unseen`).
sources:
  real: {path: ../shared/data/real-screens/train.json, images: ../shared/data/real-screens/images, expected_records: 14}

benchmarks:
  real: {path: ../shared/data/real-screens, layout: screenspot-pro}

experiments:
  real: {backbone: HuggingFaceTB/SmolVLM-256M-Instruct, freeze: all, decoder_channels: 128, epochs: 150, batch_size: 2, learning_rate: 1.0e-3}
