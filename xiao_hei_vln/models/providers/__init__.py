"""One backend for each kind of model server, and the transport that they share."""
