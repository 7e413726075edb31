"""Kernels, arrays, hashes, storage, threads and progress: what every other folder stands on."""
