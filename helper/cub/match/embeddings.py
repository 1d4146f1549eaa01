"""Matching by meaning as well as by words. It is optional, and needs the `embeddings` extra."""

import json
import os
from collections.abc import Callable, Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from cub.base.errors import warn
from cub.base.files import read_cache, write_cache
from cub.match.candidate import MANY_EXAMPLES, Candidate
from cub.match.words import STOP_WORDS, words

HUB_MODEL = "Xenova/all-MiniLM-L6-v2"
MODEL, TOKENIZER = "onnx/model.onnx", "tokenizer.json"
MAX_TOKENS = 128
MOST_EXAMPLES = 64  # for one candidate: more take longer, and hardly move their mean
MEANING_POINTS = 18.0
POINTS_BESIDE_EXAMPLES = 6.0  # the mean of many examples is near to everything in its field
UNRELATED = 0.15  # unrelated texts are about this close, so it earns nothing
INSTALL = "Run `CUB_EXTRA=embeddings cub --version` once, or install cub[embeddings] with pip"

Encode = Callable[[str], Any]


def load_meaning(
    source: bool | str, candidates: Sequence[Candidate], cache_file: Path
) -> Callable[[str], Sequence[float]] | None:
    """What gives a text's points for each candidate. None, after a warning, without the model."""
    encode = load_encoder(source)
    if isinstance(encode, str):
        warn(f"{encode} Going on without them.")
    if isinstance(encode, str) or not candidates:
        return None
    import numpy

    key = sha256(
        json.dumps([source, candidates]).encode() + Path(__file__).read_bytes()
    ).hexdigest()
    centres = read_cache(cache_file, key)
    if centres is None:
        centres = [_centre(encode, candidate) for candidate in candidates]
        write_cache(cache_file, key, centres)
    matrix = numpy.array(centres)
    taught = numpy.array([len(each.examples) >= MANY_EXAMPLES for each in candidates])
    points = numpy.where(taught, POINTS_BESIDE_EXAMPLES, MEANING_POINTS)
    return lambda text: (points * (matrix @ encode(text) - UNRELATED).clip(0)).tolist()


def _centre(encode: Encode, candidate: Candidate) -> list[float]:
    """The mean of a description said three ways, which evens out its wording, and the examples."""
    name, description, keywords, examples = candidate
    named = f"{' '.join(words(name))}: {description}"
    telling = " ".join([*(word for word in words(named) if word not in STOP_WORDS), *keywords])
    sample = examples[:: len(examples) // MOST_EXAMPLES + 1]
    total = sum(map(encode, [named, telling, *sample]), encode(description))
    return [round(float(value), 4) for value in total / (total @ total) ** 0.5]


@cache
def load_encoder(source: bool | str) -> Encode | str:
    """The model, or why it cannot be had."""
    try:
        return _load(source)
    except ImportError as error:
        return f"embeddings are on, but {error.name} is missing. {INSTALL}."
    except Exception as error:  # the three libraries have no common error
        cause = str(error).strip().partition("\n")[0][:200]
        return f"embeddings are on, but their model did not load: {cause}"


def _file(source: bool | str, name: str) -> str:
    if isinstance(source, str):
        folder = Path(os.path.expanduser(source))
        for path in (folder / name, folder / Path(name).name):
            if path.is_file():
                return str(path)
        raise FileNotFoundError(f"{folder} has no {Path(name).name}.")
    from huggingface_hub import hf_hub_download

    try:
        return str(hf_hub_download(HUB_MODEL, name, local_files_only=True))
    except FileNotFoundError:
        if os.environ.get("CUB_NO_INSTALL"):  # a hook downloads nothing
            raise
        return str(hf_hub_download(HUB_MODEL, name))


def _load(source: bool | str) -> Encode:
    import numpy
    import onnxruntime
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(_file(source, TOKENIZER))
    if hasattr(tokenizer, "compile"):  # from version 1 on, which Python 3.10 cannot have
        tokenizer = tokenizer.compile()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the texts are short, and idle threads spin
    session = onnxruntime.InferenceSession(_file(source, MODEL), options, ["CPUExecutionProvider"])

    def encode(text: str) -> Any:
        """The mean of the tokens' vectors, made one long."""
        encoded = tokenizer.encode(text.encode(errors="replace").decode())
        length = min(sum(encoded.attention_mask), MAX_TOKENS)  # without the padding
        ids = numpy.array([encoded.ids[:length]], dtype="int64")
        given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        tokens = session.run(None, {each.name: given[each.name] for each in session.get_inputs()})
        total = tokens[0][0].sum(axis=0)
        return total / numpy.linalg.norm(total)

    return encode
