"""Object Detection API SSD models, converted as their pipeline config describes them.

Before translation, `trimming` cuts the source down to the network between the resize and the
predictions. After it, `detections` adds the rest. Parts are found by structure, never by name.
"""
