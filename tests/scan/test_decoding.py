import random

import pytest
import webencodings

from dejafind._native import decode_utf16_lines
from dejafind.scan.grep_decoding import codec_for


def test_all_labels_of_one_web_encoding_get_one_codec():
    for label, name in webencodings.LABELS.items():
        if name not in ("replacement", "x-user-defined"):
            assert codec_for(label) == codec_for(name), label


@pytest.mark.parametrize(
    ("label", "codec"),
    [
        (" Latin1 ", "cp1252"),
        ("ucs-2", "utf-16-le"),
        ("x-gbk", "gb18030"),
        ("x-euc-jp", "euc_jis_2004"),
        ("iso-2022-kr", "iso2022_kr"),
        ("iso885916", "iso8859-16"),
        ("cp437", "cp437"),
    ],
)
def test_a_label_gets_the_closest_codec(label, codec):
    assert codec_for(label) == codec


@pytest.mark.parametrize(
    "label", ["", "replacement", "x-user-defined", "iso-2022-cn", "zlib", "idna", "\udcff"]
)
def test_other_labels_are_refused(label):
    with pytest.raises(ValueError, match=r"^unknown encoding$"):
        codec_for(label)


@pytest.mark.kernels
@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be"])
def test_utf16_is_decoded_as_python_does(simd, codec):
    rng = random.Random(codec)
    letters = "a\0\x7f\x80é\u07ff\u0800語\ud7ff\ue000\uffff😀\ud800\udfff"
    for _ in range(200):
        runs = [rng.choices(rng.sample(letters, rng.choice([1, 3])), k=rng.randrange(50)) for _ in range(4)]
        raw = f"\n{''.join(map(''.join, runs))}\n".encode(codec, "surrogatepass")
        expected = raw[2:].decode(codec, "replace").encode()
        assert decode_utf16_lines(raw, codec == "utf-16-be", ord("\n")) == (expected, 2, len(raw))
