"""What needs PyTorch: its operators `torch.ops.roikit`, and the drop-in."""
