"""mxn_dequantize against the gguf package, and against llama.cpp's output in the shared data."""

import re

import abi
import gguf
import numpy as np
import pytest

FORMATS = abi.formats()


def halves(blocks):
    return blocks[:, :2].copy().view(np.float16).astype(np.float32)


def q8_k(blocks):
    return blocks[:, :4].copy().view(np.float32) * blocks[:, 4:260].view(np.int8)


def q1_0(blocks):
    return np.where(np.unpackbits(blocks[:, 2:], axis=1, bitorder="little"), halves(blocks), -halves(blocks))


def q2_0(blocks):
    bits = np.unpackbits(blocks[:, 2:], axis=1, bitorder="little").astype(np.int8)
    return halves(blocks) * (bits[:, 0::2] + 2 * bits[:, 1::2] - 1)


def f8_e4m3(blocks):
    magnitudes = np.where(blocks & 127 == 127, np.nan, 2 * gguf.quants.NVFP4.ue4m3_to_fp32(blocks & 127))
    return np.where(blocks & 128, -magnitudes, magnitudes)


# The gguf package has no dequantizer for these, so only the shared data checks them independently.
RESTATED = {"Q8_K": q8_k, "Q1_0": q1_0, "Q2_0": q2_0, "F8_E4M3": f8_e4m3}


def assert_same_bits(actual, expected):
    """Zeros must have the same sign. Any NaN equals any other."""
    expected = expected.astype(np.float32).ravel()
    actual, expected = (
        np.where(np.isnan(x), np.float32("nan"), x).view(np.uint32) for x in (actual, expected)
    )
    np.testing.assert_array_equal(actual, expected)


def sample_blocks(size):
    """Random bytes, extreme bytes, every byte repeated, and each bit flipped in a plain block."""
    generator = np.random.default_rng(size)
    extremes = np.array([0x00, 0x01, 0x7B, 0x7C, 0x7F, 0x80, 0xFB, 0xFC, 0xFF], np.uint8)
    count = 2**19 // size
    single_bits = np.packbits(np.eye(8 * size, dtype=np.uint8), axis=1)
    return np.concatenate(
        [
            generator.integers(0, 256, (count, size), np.uint8),
            generator.choice(extremes, (count // 4, size)),
            np.arange(256, dtype=np.uint8).repeat(size).reshape(256, size),
            single_bits ^ 0x3C,
        ]
    )


@pytest.mark.parametrize("name", FORMATS)
def test_random_and_extreme_blocks(name):
    format_id = FORMATS[name]
    blocks = sample_blocks(abi.format_block(format_id)[1])
    with np.errstate(all="ignore"):
        if name in RESTATED:
            expected = RESTATED[name](blocks)
        else:
            kind = gguf.GGMLQuantizationType[name]
            assert (format_id, abi.format_block(format_id)) == (kind, gguf.GGML_QUANT_SIZES[kind])
            expected = gguf.dequantize(blocks, kind)
    assert_same_bits(abi.dequantize(format_id, blocks), expected)


def test_blocks_that_llama_cpp_encoded(shared):
    checked = set()
    for file in ("blocks.gguf", "blocks-newer.gguf"):
        tensors = {tensor.name: tensor for tensor in abi.Gguf(shared / "data" / file).tensors()}
        for name in FORMATS:
            if expected := tensors.get(f"{name}.expected"):
                assert tensors[name].format == FORMATS[name]
                weights = expected.data.view(np.float32)
                assert_same_bits(abi.dequantize(FORMATS[name], tensors[name].data)[: weights.size], weights)
                checked.add(name)
    assert checked | {"F32"} == set(FORMATS)


def test_the_manual_lists_each_format():
    manual = (abi.ROOT / "docs" / "formats.md").read_text()
    rows = re.findall(r"^\| (\w+) \| (\d+) \| ([\d.]+) \| (\d+) \| (\d+) \|", manual, re.M)
    assert {row[0]: int(row[1]) for row in rows} == FORMATS
    for name, _, bits, weights, size in rows:
        assert abi.format_block(FORMATS[name]) == (int(weights), int(size))
        assert float(bits) == 8 * int(size) / int(weights)
