# UI-TARS-1.5-7B.
run_on_real_weights: false
needs:
  prompt: >-
    the grounding prompt in codes/ui_tars/prompt.py of the repository bytedance/UI-TARS.
    End it with {instruction}{image}, as its text comes before the screenshot
answer: "Action: click(start_box='<|box_start|>({x},{y})<|box_end|>')"
constrained: false
coordinates: resized-pixels
min_pixels: 78400
max_pixels: 12845056
size_multiple: 28
