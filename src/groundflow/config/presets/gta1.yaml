# GTA1-7B.
run_on_real_weights: false
needs:
  system_prompt: >-
    SYSTEM_PROMPT on the model card of HelloKKMe/GTA1-7B, without the line breaks around it.
    Keep its {height} and {width}
prompt: "{instruction}"
answer: "({x},{y})"
constrained: false
coordinates: resized-pixels
min_pixels: 3136
max_pixels: 8847360
size_multiple: 28
