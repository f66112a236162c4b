# The robot of the CMU Vision-Language-Navigation Challenge.
version: 1
kind: challenge
