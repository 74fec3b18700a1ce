# OS-Atlas-Base-7B, the model on Qwen2-VL. The pixel budget is the model's own, or the server's.
run_on_real_weights: false
prompt: In this UI screenshot, what is the position of the element corresponding to the command "{instruction}" (with bbox)?
answer: "<|box_start|>({x0},{y0}),({x1},{y1})<|box_end|>"
constrained: false
coordinates: thousandths
max_pixels: null
