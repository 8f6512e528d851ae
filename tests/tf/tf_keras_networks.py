"""Keras networks with seeded weights."""

import math

import numpy as np

from tests.tf.tf_graphs import tf

keras = tf.keras
layers = keras.layers

IMAGE = (64, 96, 3)


def application(name):
    """Without the last Softmax, which would hide errors among a thousand small values."""
    return lambda: getattr(keras.applications, name)(
        weights=None, input_shape=IMAGE, classifier_activation=None
    )


def u_net():
    def block(x, channels):
        x = layers.Conv2D(channels, 3, padding="same")(x)
        return layers.ReLU()(layers.BatchNormalization()(x))

    image = keras.Input((None, None, 3), name="image")
    fine = block(image, 8)
    middle = block(layers.MaxPooling2D()(fine), 12)
    coarse = block(layers.MaxPooling2D()(middle), 16)
    x = layers.Conv2DTranspose(12, 3, strides=2, padding="same")(coarse)
    x = block(layers.Concatenate()([x, middle]), 12)
    x = layers.UpSampling2D(interpolation="bilinear")(x)
    x = block(layers.Concatenate()([x, fine]), 8)
    x = layers.Add()([x, layers.UpSampling2D(4)(layers.Conv2D(8, 1)(coarse))])
    return keras.Model(image, layers.Conv2D(2, 1, activation="softmax", name="mask")(x))


def bidirectional_lstm():
    tokens = keras.Input((None,), dtype="int32", name="tokens")
    x = layers.Embedding(9, 6, mask_zero=True)(tokens)
    x = layers.Bidirectional(layers.LSTM(5, return_sequences=True))(x)
    return keras.Model(tokens, layers.Dense(3, name="label")(layers.GRU(4)(x)))


def transformer_block():
    x = sequence = keras.Input((None, 12), name="sequence")
    attended = layers.MultiHeadAttention(3, 4, dropout=0.1)(x, x, use_causal_mask=True)
    x = layers.LayerNormalization()(x + attended)
    mixed = layers.Dense(12)(layers.Dropout(0.1)(layers.Dense(20, activation="gelu")(x)))
    return keras.Model(sequence, layers.LayerNormalization(name="encoded")(x + mixed))


def example(model, sizes, seed=0):
    """An input, whose open dimensions take `sizes` in turn."""
    (stated,), rng, rest = model.inputs, np.random.default_rng(seed), iter(sizes)
    shape = [size or next(rest) for size in stated.shape]
    if stated.dtype == "int32":
        return rng.integers(0, 9, shape, np.int32)
    return rng.uniform(*((0, 255) if len(shape) == 4 else (-2, 2)), shape).astype(np.float32)


def seeded(model):
    """Keras's initial biases and statistics are all 0 or 1, which would hide mistakes."""
    rng = np.random.default_rng(0)
    for weight in model.trainable_weights:
        shape = weight.shape
        if len(shape) > 1:
            weight.assign(rng.standard_normal(shape, np.float32) / math.prod(shape[:-1]) ** 0.5)
        else:
            low, high = (0.4, 0.6) if "gamma" in weight.name else (-0.5, 0.5)
            weight.assign(rng.uniform(low, high, shape))
    # One step of training with no memory sets statistics that keep every layer's signal alive.
    if norms := [layer for layer in model.layers if isinstance(layer, layers.BatchNormalization)]:
        for layer in norms:
            layer.momentum = 0.0
            # Around 0, fifty ReLUs magnify even TensorFlow's own rounding past the tolerance.
            layer.beta.assign_add(np.full(layer.beta.shape, 0.4, np.float32))
        keras.utils.set_random_seed(0)
        model(example(model, (4, 16, 16), seed=1), training=True)
    return model
