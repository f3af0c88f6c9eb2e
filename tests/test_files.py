"""Matrix files are read exactly, or refused with the cause."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from pinvkit._files import read_matrix


def read(tmp_path, text):
    (tmp_path / "a.mtx").write_bytes(text.encode())
    found = read_matrix(tmp_path / "a.mtx")
    return found.toarray() if scipy.sparse.issparse(found) else found


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.coo_array])
@pytest.mark.parametrize("kind", ["real", "integer", "complex"])
@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"])
def test_what_scipy_writes(tmp_path, rng, form, kind, symmetry):
    a = rng.integers(-9, 9, (4, 4)) * {"real": 0.25, "integer": 1, "complex": 1 + 2j}[kind]
    a = {"symmetric": a + a.T, "skew-symmetric": a - a.T, "hermitian": a + a.conj().T}.get(
        symmetry, a[:3]
    )
    scipy.io.mmwrite(tmp_path / "b.mtx", form(a), symmetry=symmetry)
    np.testing.assert_array_equal(read(tmp_path, (tmp_path / "b.mtx").read_text()), a)


ARRAY = "%%MatrixMarket matrix array real general\n3 1\n"
PLACES = "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 5\n"


@pytest.mark.parametrize(
    "text",
    [
        ARRAY + "1\n2\n3 ",
        ARRAY + "1\n2\n3\r",
        "\ufeff" + (ARRAY + "+1\n\n% größe\n\t2.\n.3E1\n\n").replace("\n", "\r\n"),
    ],
)
def test_white_space_and_comments(tmp_path, text):
    assert read(tmp_path, text).tolist() == [[1], [2], [3]]


def test_a_pattern(tmp_path):
    text = "%%MatrixMarket matrix coordinate pattern symmetric\n2 2 2\n1 1\n2 1\n"
    assert read(tmp_path, text).tolist() == [[1, 1], [1, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ARRAY + "1\n1,5\n3\n", "line 4 is '1,5'"),
        (ARRAY + "1.0D+03\n2\n3\n", r"line 3 is '1.0D\+03'"),
        (ARRAY + "1\n2\n2.5e", "line 5 is '2.5e'"),
        (ARRAY + "1\n2%\n3\n", "line 4 is '2%'"),
        (ARRAY + "1 2 3\n", "line 3 .* one number"),
        (ARRAY, "calls for 3 entries, but there are 0"),
        (ARRAY + "1\n2\n3\n4\n", "calls for 3 entries, but there are 4"),
        (ARRAY.replace("real", "integer") + "1.9\n2\n3\n", "entry 1 has 1.9, where an integer"),
        (ARRAY.replace("general", "symmetric"), "must be square, not 3 x 1"),
        (ARRAY.replace("real", "reel"), "'reel'"),
        (ARRAY.replace("3 1", "3 -1"), "line 2 .* rows and columns"),
        (PLACES + "0 1 5\n", "entry 2 has 0, where a row from 1 to 2"),
        (PLACES + "1 3 5\n", "entry 2 has 3, where a column from 1 to 2"),
        (PLACES + "1 2\n", "line 4 .* 3 numbers"),
        (PLACES.replace("general", "skew-symmetric") + "2 1 5\n", "0 on the diagonal"),
        (PLACES.replace("general", "symmetric").replace("1 1", "1 2") + "2 1 5\n", "in both"),
    ],
)
def test_a_fault_is_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


def test_damage_to_a_npy_header_is_refused_or_harmless(tmp_path):
    a, path = np.arange(12.0).reshape(4, 3), tmp_path / "a.npy"
    np.save(path, a)
    whole, refused = path.read_bytes(), 0
    for place in range(whole.index(b"}") + 1):
        for byte in b"\0('\\2":
            path.write_bytes(whole[:place] + bytes([byte]) + whole[place + 1 :])
            try:
                found = np.array(read_matrix(path))
            except ValueError as error:
                refused += "cannot be read as a .npy" in str(error)
            else:
                np.testing.assert_array_equal(found, a)
    assert refused > 300
