"""The smoke job on PyTorch 2.0 and later. Only `device.py` tells CUDA from the CPU."""
