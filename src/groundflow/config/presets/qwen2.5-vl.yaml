# Qwen2.5-VL, under its computer-use prompt.
run_on_real_weights: false
needs:
  system_prompt: >-
    the system turn that cookbooks/computer_use.ipynb builds in the repository QwenLM/Qwen2.5-VL.
    Write {width}x{height} for the screen's resolution
prompt: "{instruction}"
answer: |-
  <tool_call>
  {"name": "computer_use", "arguments": {"action": "left_click", "coordinate": [{x}, {y}]}}
  </tool_call>
constrained: false
coordinates: resized-pixels
min_pixels: 3136
max_pixels: 12845056
size_multiple: 28
