"""Shapes from real models, and ways to draw others.

A draw function makes case number `index` of eight; the index spreads the variants evenly."""

import random
from dataclasses import replace

import memory_bound as bound
from attention import Attention, AttentionBackward
from convolutions import Convolution, ConvolutionBackward
from matmuls import GatedMlp, Int4, Linear, Matmul, Product, Quantized
from memory_bound import MemoryBound
from workload import log_uniform, multiple

# ---- Matrix products ----


def draw_sizes(source: random.Random, index: int, most_k: int = 16384) -> tuple[int, int, int]:
    """Multiples of 64 in even cases, and any sizes in odd ones."""
    step = 1 if index % 2 else 64
    m, n, k = (multiple(log_uniform(source, 64, most), step) for most in (16384, 16384, most_k))
    return m, n, k


def draw_matmul(source: random.Random, index: int) -> Matmul:
    return Matmul(
        *draw_sizes(source, index),
        source.choice(["f16", "bf16"]),
        source.choice(["nn", "nt", "tn", "tt"]),
        log_uniform(source, 2, 64) if index >= 6 else 1,
    )


def draw_fused(source: random.Random, index: int, least_k: int, most_k: int) -> Product:
    m, n, k = draw_sizes(source, index, most_k)
    while k < least_k:
        m, n, k = draw_sizes(source, index, most_k)
    dtype = source.choice(["f16", "bf16"])
    if index >= 6:
        return GatedMlp(m, n, k, dtype)
    activation = source.choice(["relu", "gelu", "silu", ""])
    return Linear(m, n, k, dtype, activation, residual=not activation)


def draw_quantized(source: random.Random, index: int) -> Quantized:
    """PyTorch takes only multiples of 16."""
    m, n, k = (multiple(size, 16) for size in draw_sizes(source, index))
    return Quantized(m, n, k, "s8" if index < 4 else "f8_e4m3")


def draw_int4(source: random.Random, index: int) -> Int4:
    _, n, k = draw_sizes(source, index)
    return Int4(log_uniform(source, 1, 16), n, multiple(k, 128), group=source.choice([32, 64, 128]))


def draw_f32_matmul(source: random.Random, index: int) -> Matmul:
    return replace(draw_matmul(source, index), dtype="f32", batch=1)


MATMULS = [
    Matmul(4096, 4096, 4096, "bf16"),  # Llama 7B projection, 4096 tokens
    Matmul(2048, 14336, 4096, "bf16", "nt"),  # Llama 3 8B, up
    Matmul(4096, 14336, 8192, "bf16", "tn"),  # the weight gradient of its down projection
    Matmul(64, 28672, 8192, "bf16", "nt"),  # Llama 70B, decoding 64 sequences
    Matmul(8192, 2304, 768, "f16", "nt"),  # BERT-base, QKV
    Matmul(12608, 768, 3072, "f16", "nt"),  # ViT-B, 64 images
    Matmul(2048, 50257, 768, "f16", "nt"),  # GPT-2, logits
    Matmul(512, 512, 64, "f16", "nt", 384),  # BERT-base, attention scores
]
SHALLOW_FUSED = [
    Linear(8192, 3072, 768, "f16", "gelu"),  # BERT-base
    Linear(8192, 768, 768, "f16", residual=True),
    Linear(16384, 4096, 1024, "bf16", "gelu"),  # BERT-large
    Linear(12608, 3072, 768, "bf16", "gelu"),  # ViT-B
    Linear(100352, 384, 96, "f16", "gelu"),  # Swin-T
    Linear(16384, 2048, 512, "f16", "relu"),  # Transformer base
    Linear(32768, 320, 320, "f16", residual=True),  # Stable Diffusion
    GatedMlp(8192, 4864, 896, "bf16"),  # Qwen2 0.5B
]
DEEP_FUSED = [
    Linear(8192, 768, 3072, "f16", residual=True),  # BERT-base
    Linear(16384, 1024, 4096, "bf16", residual=True),  # BERT-large
    Linear(4096, 6400, 1600, "f16", "gelu"),  # GPT-2 XL
    Linear(2048, 16384, 4096, "f16", "relu"),  # OPT 6.7B
    Linear(12000, 5120, 1280, "f16", "gelu"),  # Whisper large
    Linear(8192, 1152, 4608, "bf16", residual=True),  # DiT-XL
    GatedMlp(2048, 14336, 4096, "bf16"),  # Llama 3 8B
    GatedMlp(32, 11008, 4096, "f16"),  # Llama 7B, decoding
]
QUANTIZED = [
    Quantized(m, n, k, dtype)
    for dtype in ("s8", "f8_e4m3")
    for m, n, k in (
        (4096, 4096, 4096),  # Llama 7B
        (2048, 14336, 4096),  # Llama 3 8B
        (64, 8192, 28672),  # Llama 70B, decoding
        (16384, 3072, 768),  # BERT-base
    )
]
INT4 = [
    Int4(m, n, k)
    for m, n, k in (
        (1, 14336, 4096),  # Llama 3 8B
        (8, 4096, 14336),
        (4, 12288, 4096),  # Llama 7B
        (16, 11008, 4096),
        (1, 28672, 8192),  # Llama 70B
        (16, 8192, 28672),
        (2, 8192, 8192),
        (1, 18944, 3584),  # Qwen2 7B
    )
]
F32_MATMULS = [
    Matmul(4096, 4096, 4096, "f32"),  # Llama 7B
    Matmul(1024, 1024, 1024, "f32", "nt"),  # BERT-large
    Matmul(8192, 3072, 768, "f32", "nt"),  # BERT-base
    Matmul(768, 3072, 8192, "f32", "tn"),  # its weight gradient
    Matmul(6304, 768, 3072, "f32", "nt"),  # ViT-B
    Matmul(1024, 50257, 768, "f32", "nt"),  # GPT-2, logits
    Matmul(256, 4096, 9216, "f32", "nt"),  # AlexNet
    Matmul(1500, 5120, 1280, "f32", "nt"),  # Whisper large
]

# ---- Convolutions ----


def draw_dense(source: random.Random, index: int) -> Convolution:
    step = 1 if index % 2 else 32
    return Convolution(
        log_uniform(source, 8, 128),
        multiple(log_uniform(source, 3, 2048), step),
        log_uniform(source, 7, 224),
        multiple(log_uniform(source, 16, 2048), step),
        source.choice([1, 3]),
        source.choice([1, 1, 2]),
        layout=source.choice(["nhwc", "nchw"]),
    )


def draw_convolution(source: random.Random, index: int) -> Convolution:
    dense = draw_dense(source, index)
    grouped = multiple(dense.channels, 32)
    variants = {
        0: replace(dense, kernel=1, residual=True),
        1: replace(dense, kernel=1),
        2: replace(dense, kernel=3, stride=1, activation="silu"),
        3: replace(dense, kernel=3, stride=2),
        4: replace(dense, channels=3, kernel=source.choice([3, 5, 7]), stride=2),
        5: replace(dense, channels=grouped, filters=grouped, kernel=3, groups=8),
        6: replace(dense, filters=dense.channels, kernel=3, groups=dense.channels),
        7: replace(dense, kernel=source.choice([2, 3, 4]), stride=2, transposed=True),
    }
    return variants[index]


def draw_f32_convolution(source: random.Random, index: int) -> Convolution:
    return replace(draw_dense(source, index), dtype="f32")


def backward_of(c: Convolution) -> ConvolutionBackward:
    return ConvolutionBackward(
        c.batch, c.channels, c.size, c.filters, c.kernel, c.stride, c.groups, c.layout
    )


CONVOLUTIONS = [
    Convolution(64, 128, 28, 128, 3),  # ResNet-50
    Convolution(64, 256, 14, 1024, 1, residual=True),
    Convolution(64, 3, 224, 64, 7, 2),
    Convolution(64, 256, 28, 256, 3, 2),
    Convolution(32, 256, 56, 256, 3, layout="nchw"),  # VGG-16
    Convolution(64, 256, 28, 256, 3, groups=32),  # ResNeXt-50
    Convolution(64, 144, 56, 144, 3, groups=144, activation="silu"),  # EfficientNet-B0
    Convolution(128, 256, 16, 512, 4, 2, transposed=True),  # DCGAN
]
F32_CONVOLUTIONS = [
    Convolution(batch, channels, size, filters, kernel, stride, layout="nchw", dtype="f32")
    for batch, channels, size, filters, kernel, stride in (
        (64, 128, 28, 128, 3, 1),  # ResNet-50
        (64, 256, 14, 1024, 1, 1),
        (32, 3, 224, 64, 7, 2),
        (16, 256, 56, 256, 3, 1),  # VGG-16
        (32, 64, 56, 64, 3, 1),  # ResNet-18
        (32, 128, 28, 256, 3, 2),
        (64, 512, 7, 512, 3, 1),
        (64, 96, 27, 256, 5, 1),  # AlexNet
    )
]

# ---- Attention ----


def draw_attention(source: random.Random, index: int) -> Attention:
    keys = multiple(log_uniform(source, 128, 16384), 1 if index % 2 else 64)
    mask = ["causal", "causal", "added", "added", "", "", "", ""][index]
    return Attention(
        log_uniform(source, 1, 32),
        source.choice([8, 16, 32]),
        1 if index >= 6 else keys,
        keys,
        source.choice([64, 80, 96, 128, 256]),
        mask,
        source.choice([1, 1, 4, 8]),
        source.choice(["f16", "bf16"]),
    )


def draw_attention_backward(source: random.Random, index: int) -> AttentionBackward:
    keys = multiple(log_uniform(source, 128, 4096), 1 if index % 2 else 64)
    batch, heads = log_uniform(source, 1, 32), source.choice([8, 16, 32])
    size, mask = source.choice([64, 128]), source.choice(["causal", ""])
    return AttentionBackward(batch, heads, keys, keys, size, mask, dtype="bf16")


ATTENTION = [
    Attention(4, 32, 4096, 4096, 128, "causal"),  # Llama 7B
    Attention(1, 32, 8192, 8192, 128, "causal", 4, "bf16"),  # Llama 3 8B
    Attention(32, 32, 1, 4096, 128, "", 4, "bf16"),  # the same, decoding
    Attention(16, 12, 1024, 1024, 64, "causal"),  # GPT-2
    Attention(32, 12, 512, 512, 64, "added"),  # BERT-base
    Attention(64, 12, 197, 197, 64),  # ViT-B
    Attention(2, 16, 2048, 2048, 256, "causal", 2, "bf16"),  # Gemma 2 9B
    Attention(2, 10, 4096, 4096, 64),  # Stable Diffusion XL
]
ATTENTION_BACKWARD = [
    AttentionBackward(2, 32, 4096, 4096, 128, "causal", dtype="bf16"),  # Llama 7B
    AttentionBackward(16, 12, 1024, 1024, 64, "causal", dtype="bf16"),  # GPT-2
    AttentionBackward(32, 16, 512, 512, 64, dtype="bf16"),  # BERT-large
    AttentionBackward(64, 12, 197, 197, 64, dtype="bf16"),  # ViT-B
]

# ---- Memory-bound work ----

MEMORY_BOUND = [
    MemoryBound(bound.layer_norm, (16384, 4096)),  # GPT-J
    MemoryBound(bound.rms_norm, (8192, 8192), "bf16"),  # Llama 70B
    MemoryBound(bound.group_norm_silu, (16, 320, 64, 64), channels_last=True),  # Stable Diffusion
    MemoryBound(bound.softmax, (1024, 50257), "f32"),  # GPT-2, logits
    MemoryBound(bound.mean, (128, 3136, 128), axis=1),  # squeeze and excitation
    MemoryBound(bound.max_pool, (64, 64, 112, 112), channels_last=True),  # ResNet-50
    MemoryBound(bound.swiglu, (4096, 14336), "bf16"),  # Llama 3 8B
    MemoryBound(bound.bias_gelu_residual, (16384, 3072)),  # BERT-base
]


def draw_memory_bound(source: random.Random, index: int) -> MemoryBound:
    like = MEMORY_BOUND[index]
    dtype = source.choice(["f16", "bf16", "f32"])
    if len(like.shape) == 4:
        size, channels = log_uniform(source, 7, 224), multiple(log_uniform(source, 32, 2048), 32)
        shape = (log_uniform(source, 8, 128), channels, size, size)
        return MemoryBound(like.build, shape, dtype, channels_last=source.random() < 0.5)
    if like.build in (bound.softmax, bound.mean, bound.bias_gelu_residual):
        sizes = tuple(log_uniform(source, 8, 4096) for _ in range(3))
        return MemoryBound(like.build, sizes, dtype, source.randrange(3))
    sizes = (log_uniform(source, 256, 262144), log_uniform(source, 64, 16384))
    return MemoryBound(like.build, sizes, dtype)
