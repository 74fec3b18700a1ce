# The paper's corpus and benchmarks with a frozen vision tower, whose features are computed once and stored.
# It trains fewer weights than the paper does, and its features take terabytes. For the data: `groundflow docs paper`.
sources:
  uground:
    path: data/GUI-Actor-Data/uground_bbox.json
    images: data/GUI-Actor-Data/Uground/images
    expected_records: 756451
    shards: 32
  guienv:
    path: data/GUI-Actor-Data/guienv_bbox.json
    images: data/GUI-Actor-Data/guienvs/images
    expected_records: 262445
    shards: 8
  guiact:
    path: data/GUI-Actor-Data/guiact_bbox.json
    images: data/GUI-Actor-Data/GUIAct/web_imgs
    expected_records: 42545
    shards: 2
  amex:
    path: data/GUI-Actor-Data/amex_bbox.json
    images: data/GUI-Actor-Data/screenshots
    expected_records: 101537
    shards: 4
  androidcontrol:
    path: data/GUI-Actor-Data/androidcontrol_bbox.json
    images: data/GUI-Actor-Data/AndroidControl/tfrecord/images
    expected_records: 39701
    shards: 2
  wave_ui:
    path: data/GUI-Actor-Data/wave_ui_bbox.json
    images: data/GUI-Actor-Data/Wave-UI/images_fixed
    expected_records: 52529
    shards: 2

benchmarks:
  screenspot: {path: data/ScreenSpot, layout: screenspot}
  screenspot-v2: {path: data/ScreenSpot_v2, layout: screenspot}
  screenspot-pro: {path: data/ScreenSpot-Pro, layout: screenspot-pro}

experiments:
  cached: {backbone: Qwen/Qwen3.5-0.8B, max_targets: 5, freeze: vision, shards: 16}

prober:
  model: Qwen/Qwen2.5-VL-7B-Instruct

# Add your account, partitions and GPU type: see `groundflow docs slurm`.
resources:
  cpu: {cores: 16, mem_mb: 64000, minutes: 1440}  # Validation reads terabytes of features.
  gpu: {cores: 8, mem_mb: 64000}
  train: {gpus: 8, cores: 64, mem_mb: 384000, minutes: 1440}
