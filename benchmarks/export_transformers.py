"""Export real transformers from Hugging Face, for `attention.py`.

    python benchmarks/export_transformers.py FOLDER [NAME]...

Needs optimum-onnx, optimum-intel, diffusers and onnxscript, and downloads the weights. Most are
exported by Optimum, with attention spelled out. Those that end in 23 come from `torch.export` at
that opset. The UNet has seeded weights.
"""

import os
import sys
from functools import partial
from pathlib import Path

os.environ.update(CI="true", HF_HUB_DISABLE_TELEMETRY="1")

import torch

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


def with_optimum(repository, task, folder):
    from optimum.exporters.onnx import main_export

    main_export(repository, folder, task, do_validation=False)


def with_optimum_intel(folder):
    from optimum.intel import OVModelForCausalLM

    OVModelForCausalLM.from_pretrained(SMOLLM, export=True, compile=False).save_pretrained(folder)


def with_torch(model, feeds, opset, folder):
    folder.mkdir(parents=True, exist_ok=True)
    settings = {"opset_version": opset, "dynamo": opset >= 23, "external_data": False}
    path, inputs = folder / "model.onnx", tuple(feeds.values())
    torch.onnx.export(model.eval(), inputs, path, input_names=list(feeds), **settings)


def whisper(folder):
    from transformers import WhisperModel

    encoder = WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    with_torch(encoder, {"input_features": torch.randn(1, 80, 3000)}, 23, folder)


def unet(opset, folder):
    from diffusers import UNet2DConditionModel

    torch.manual_seed(0)
    model = UNet2DConditionModel(
        block_out_channels=(64, 128, 256),
        down_block_types=("CrossAttnDownBlock2D", "CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D", "CrossAttnUpBlock2D"),
        layers_per_block=1,
        cross_attention_dim=256,
        attention_head_dim=4,
    )
    feeds = {"sample": torch.randn(1, 4, 32, 32), "timestep": torch.tensor([500.0])}
    with_torch(model, feeds | {"encoder_hidden_states": torch.randn(1, 77, 256)}, opset, folder)


EXPORTS = {
    "smollm2": partial(with_optimum, SMOLLM, "text-generation-with-past"),
    "smollm2-ov": with_optimum_intel,
    "distilbert": partial(with_optimum, "distilbert/distilbert-base-uncased", "feature-extraction"),
    "t5": partial(with_optimum, "google-t5/t5-small", "text2text-generation-with-past"),
    "whisper": partial(
        with_optimum, "openai/whisper-tiny", "automatic-speech-recognition-with-past"
    ),
    "whisper23": whisper,
    "vit": partial(with_optimum, "google/vit-base-patch16-224", "image-classification"),
    "unet": partial(unet, 17),
    "unet23": partial(unet, 23),
}

if __name__ == "__main__":
    for name in sys.argv[2:] or EXPORTS:
        EXPORTS[name](Path(sys.argv[1], name))
