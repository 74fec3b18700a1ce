# UGround-V1, the models on Qwen2-VL. The pixel budget is the model's own, or the server's.
run_on_real_weights: false
needs:
  prompt: >-
    the user's text in format_openai_template on the model card of osunlp/UGround-V1-7B.
    Write {instruction} for its {description}
answer: "({x}, {y})"
constrained: false
coordinates: thousandths
max_pixels: null
