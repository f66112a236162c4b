"""True scenes: files, the bundled flat and the generator. The agent never imports them."""
