"""The furnished world: textured meshes in a scene's boxes, which a real detector can read."""
