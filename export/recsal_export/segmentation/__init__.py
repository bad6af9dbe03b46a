"""The bundled segmenter: its network, its model-labelled data, its training and its export."""
