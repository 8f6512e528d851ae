"""Export four Hugging Face models from PyTorch with dynamic sizes, for `hugging_face.py`.

    python benchmarks/export_hugging_face.py FOLDER [NAME]...

Needs torch, transformers and onnxscript, and downloads the weights. Each model gets NAME.onnx, and
its inputs at two sizes as NAME.0.npz and NAME.1.npz. Neither size is the one that was traced.
"""

import sys
from pathlib import Path

import numpy as np
import torch
import transformers

DYNAMIC = torch.export.Dim.DYNAMIC
LAYERS, HEADS, HEAD_SIZE = 6, 12, 64
PAST = [f"past_{kind}_{layer}" for layer in range(LAYERS) for kind in ("key", "value")]


def tokens(batch, length, past=0):
    mask = torch.ones(batch, past + length, dtype=torch.int64)
    mask[1:, -2:] = 0
    return {"input_ids": torch.randint(1000, 20000, (batch, length)), "attention_mask": mask}


class Encoder(torch.nn.Module):
    sizes = ((2, 9), (1, 16), (3, 37))
    outputs = ("last_hidden_state",)

    def __init__(self):
        super().__init__()
        self.model = transformers.AutoModel.from_pretrained("distilbert/distilbert-base-uncased")

    def feeds(self, batch, length):
        return tokens(batch, length)

    def forward(self, *inputs):
        return self.model(*inputs).last_hidden_state


class Decoder(torch.nn.Module):
    sizes = ((2, 3, 5), (1, 1, 11), (3, 7, 4))
    outputs = ("logits", *(name.replace("past", "present") for name in PAST))

    def __init__(self):
        super().__init__()
        self.model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")

    def feeds(self, batch, length, past):
        cache = {name: torch.randn(batch, HEADS, past, HEAD_SIZE) for name in PAST}
        return tokens(batch, length, past) | cache

    def forward(self, *inputs):
        ids, mask, *past = inputs
        cache = transformers.DynamicCache()
        for layer in range(LAYERS):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = self.model(ids, attention_mask=mask, past_key_values=cache).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


class Classifier(torch.nn.Module):
    outputs = ("logits",)

    def __init__(self):
        super().__init__()
        self.model = transformers.AutoModelForImageClassification.from_pretrained(self.repository)

    def feeds(self, batch, height, width):
        return {"pixel_values": torch.randn(batch, 3, height, width)}


class Vit(Classifier):
    repository = "google/vit-base-patch16-224"
    sizes = ((2, 192, 256), (1, 224, 224), (3, 96, 160))

    def forward(self, *inputs):
        return self.model(*inputs, interpolate_pos_encoding=True).logits


class ResNet(Classifier):
    repository = "microsoft/resnet-50"
    sizes = ((2, 192, 256), (1, 224, 224), (3, 97, 161))

    def forward(self, *inputs):
        return self.model(*inputs).logits


MODELS = {"distilbert": Encoder, "distilgpt2": Decoder, "resnet50": ResNet, "vit": Vit}


def dynamic_axes(name):
    axes = (0, 2) if name in PAST else (0, 2, 3) if name == "pixel_values" else (0, 1)
    return dict.fromkeys(axes, DYNAMIC)


def export(name, folder):
    torch.manual_seed(0)
    model = MODELS[name]().eval()
    traced, *others = (model.feeds(*size) for size in model.sizes)
    torch.onnx.export(
        model,
        tuple(traced.values()),
        folder / f"{name}.onnx",
        input_names=list(traced),
        output_names=model.outputs,
        dynamic_shapes=(tuple(map(dynamic_axes, traced)),),
    )
    for index, feeds in enumerate(others):
        np.savez(folder / f"{name}.{index}.npz", **{k: v.numpy() for k, v in feeds.items()})


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or MODELS:
        export(name, folder)
