"""What several kernels use: vector loops, buffers, random streams and the pointwise losses."""
