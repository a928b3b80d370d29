"""Checks of the RDMA fabric, as seen from this node."""
