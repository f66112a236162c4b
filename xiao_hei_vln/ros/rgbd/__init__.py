"""An ordinary robot, live or in a bag: an RGB-D camera, TF and Nav2."""
