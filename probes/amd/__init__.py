"""Checks of AMD Instinct GPUs. A desktop or integrated GPU is listed, but only its ECC counters are checked."""
