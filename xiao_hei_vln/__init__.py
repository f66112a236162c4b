"""Xiao Hei: an agent for the CMU Vision-Language-Navigation Challenge."""
