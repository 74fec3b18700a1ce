# Qwen3-VL, under its computer-use prompt.
run_on_real_weights: false
needs:
  system_prompt: the system turn that cookbooks/computer_use.ipynb builds in the repository QwenLM/Qwen3-VL
prompt: "{instruction}"
answer: |-
  <tool_call>
  {"name": "computer_use", "arguments": {"action": "left_click", "coordinate": [{x}, {y}]}}
  </tool_call>
constrained: false
coordinates: thousandths
min_pixels: 65536
max_pixels: 16777216
size_multiple: 32
