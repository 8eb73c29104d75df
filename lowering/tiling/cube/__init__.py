"""How a kernel with matrix products runs on a chip: the products on the cube core, and the rest on the vector cores."""
