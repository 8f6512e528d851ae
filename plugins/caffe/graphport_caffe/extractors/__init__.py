"""The extractors of Caffe's layers, a module for each family.

Bottoms are parameters. The fields of a layer's `..._param` block are keywords, with Caffe's
defaults, and `blobs` holds its weights.
"""
