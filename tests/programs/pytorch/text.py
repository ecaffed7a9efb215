"""Compares the text that a trained model gives on the GPU and the CPU.

Arguments: the folder of distilgpt2, or that of whisper-tiny and a recording.
"""

import sys
import wave

import checks
import torch
import transformers

RATE = 16_000
SECONDS = 2
# Otherwise `transformers` fetches kernels of its own, in place of PyTorch's.
LOCAL = {"use_kernels": False}


def continuation(folder: str, device: str) -> str:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, **LOCAL).to(device)
    prompt = tokenizer("The capital of France is", return_tensors="pt").to(device)
    return str(tokenizer.decode(model.generate(**prompt, max_new_tokens=4, do_sample=False)[0]))


def transcript(folder: str, device: str) -> str:
    with wave.open(sys.argv[2]) as file:
        samples = torch.frombuffer(bytearray(file.readframes(-1)), dtype=torch.int16) / 32768
        sound = torch.nn.functional.avg_pool1d(samples[None], file.getframerate() // RATE)[0]
    processor = transformers.WhisperProcessor.from_pretrained(folder)
    features = processor(sound.numpy(), sampling_rate=RATE, return_tensors="pt").input_features
    model = transformers.WhisperForConditionalGeneration.from_pretrained(folder, **LOCAL)

    # The encoder would spend nearly all its time on the silence that pads the sound to 30 seconds.
    positions, encoder = 50 * SECONDS, model.model.encoder
    kept = encoder.embed_positions.weight[:positions]
    encoder.embed_positions = torch.nn.Embedding.from_pretrained(kept)
    model.config.max_source_positions = encoder.config.max_source_positions = positions

    features = features[..., : 2 * positions].to(device)
    tokens = model.to(device).generate(features, language="en", max_new_tokens=3)
    return str(processor.decode(tokens[0], skip_special_tokens=True))


task = transcript if sys.argv[2:] else continuation
expected, actual = task(sys.argv[1], "cpu"), task(sys.argv[1], "cuda")
assert actual == expected and expected.strip(), (actual, expected)
checks.finish(repr(actual))
