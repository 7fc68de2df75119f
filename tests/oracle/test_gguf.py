"""The GGUF reader against the gguf package's reader and writer."""

import gzip
import pickle
import zipfile

import abi
import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Format
from gguf import GGUFValueType as Value

NUMBERS = gguf.GGUFReader.gguf_scalar_to_np


def edge_values(kind):
    dtype = NUMBERS[kind]
    if kind == Value.BOOL:
        return [True, False]
    if np.issubdtype(dtype, np.integer):
        return [np.iinfo(dtype).min, np.iinfo(dtype).max, 1]
    return [float(np.finfo(dtype).min), float(np.finfo(dtype).smallest_subnormal), 0.1, np.inf]


def write_model(path, alignment=None, **options):
    """Writes each type of value and a tensor of each format. Returns the paths of the parts."""
    writer = gguf.GGUFWriter(path, "test", **options)
    if alignment:
        writer.add_custom_alignment(alignment)
    for kind in NUMBERS:
        writer.add_key_value(f"one.{kind.name}", edge_values(kind)[0], kind)
        writer.add_key_value(f"many.{kind.name}", edge_values(kind), Value.ARRAY, kind)
    writer.add_array("текст", ["", "a\0b", "🦙" * 1000])
    generator = np.random.default_rng(0)
    for kind in Format:
        if kind in abi.formats().values():
            outer = generator.integers(1, 4, generator.integers(0, 4)).tolist()
            packed = generator.integers(0, 256, (*outer, 3 * gguf.GGML_QUANT_SIZES[kind][1]), np.uint8)
            writer.add_tensor(kind.name, packed, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return sorted(path.parent.glob("*.gguf"))


def expected_key(field):
    kind = field.types[-1]
    parts = [field.parts[index] for index in field.data]
    values = [part.tobytes() if kind == Value.STRING else part.item() for part in parts]
    return field.name, kind, values if field.types[0] == Value.ARRAY else values[0]


def assert_reads_alike(path, parts):
    readers = [gguf.GGUFReader(part) for part in parts]
    keys = [expected_key(field) for name, field in readers[0].fields.items() if not name.startswith("GGUF.")]
    tensors = [
        (tensor.name, tensor.tensor_type, tuple(tensor.shape), tensor.data.tobytes())
        for reader in readers
        for tensor in reader.tensors
    ]
    with abi.Gguf(path) as file:
        assert [file.key(index) for index in range(abi.lib().mxn_gguf_key_count(file))] == keys
        assert [file.find_key(name) for name, _, _ in keys] == list(range(len(keys)))
        assert [(*tensor[:3], tensor.data.tobytes()) for tensor in file.tensors()] == tensors


def refusal(path):
    with pytest.raises(abi.Error) as caught:
        abi.Gguf(path)
    return caught.value


@pytest.mark.parametrize("alignment", [None, 8, 256])
def test_one_file(tmp_path, alignment):
    folder = tmp_path / "Загрузки" / "模型 é"
    folder.mkdir(parents=True)
    assert_reads_alike(folder / "m.gguf", write_model(folder / "m.gguf", alignment))


@pytest.mark.parametrize("small_first_shard", [False, True])
def test_split_files(tmp_path, small_first_shard):
    parts = write_model(tmp_path / "m.gguf", split_max_tensors=10, small_first_shard=small_first_shard)
    assert len(parts) >= 3
    for part in parts:
        assert_reads_alike(part, parts)
    parts[1].unlink()
    error = refusal(parts[0])
    assert error.status == abi.C.ERROR_INCOMPLETE
    assert parts[1].name in error.message


@pytest.mark.parametrize("name", ["blocks.gguf", "vocab/ggml-vocab-llama-spm.gguf"])
def test_files_that_llama_cpp_wrote(shared, name):
    assert_reads_alike(shared / "data" / name, [shared / "data" / name])


def test_big_endian_file(tmp_path):
    error = refusal(*write_model(tmp_path / "m.gguf", endianess=gguf.GGUFEndian.BIG))
    assert error.status == abi.C.ERROR_UNSUPPORTED
    assert "big-endian" in error.message


def test_real_archives_are_named(tmp_path):
    (tmp_path / "gzip").write_bytes(gzip.compress(b"GGUF"))
    (tmp_path / "pickle").write_bytes(pickle.dumps({}, protocol=2))
    with zipfile.ZipFile(tmp_path / "zip", "w") as archive:
        archive.writestr("data.pkl", "")
    for path in tmp_path.iterdir():
        error = refusal(path)
        assert error.status == abi.C.ERROR_NOT_GGUF
        assert path.name in error.message.partition("not a GGUF file")[2]
