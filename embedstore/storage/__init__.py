"""The files of a store: LMDB blocks, artefacts and caches, and checking and exporting them."""
