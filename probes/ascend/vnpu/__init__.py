"""Checks of vNPUs, from the chip to the pod."""
