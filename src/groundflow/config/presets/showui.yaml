# ShowUI-2B.
run_on_real_weights: false
needs:
  prompt: _SYSTEM under UI grounding on the model card of showlab/ShowUI-2B, followed by {image}{instruction}
answer: "[{x}, {y}]"
constrained: false
coordinates: fractions
min_pixels: 200704
max_pixels: 1053696
size_multiple: 28
