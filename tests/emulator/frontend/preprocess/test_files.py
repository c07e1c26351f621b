"""Files as people save them, their includes, and the host code around their kernels."""

import pytest

from ascend_lang import emulator
from tests.emulator.frontend.harness import kernel, refusal, results, results_of

# In GBK, the last byte of the first comment is a backslash.
COMMENTED = kernel("// 注释 誠\nput(1); /* 多行\n注释 */ put(TWO);", "#define TWO \\\n 2")

HOST = r"""
#include <vector>
#include "acl/acl.h"
#define LOG(format, args...) fprintf(stderr, format "\n", ##args)
using namespace std;
namespace py = pybind11;
static std::vector<std::pair<int, float>> table{{1, 2.f}}, other;
int (*callback)(int) = nullptr;
const char* TEXT = R"(a " } brace)";
struct Config { std::string name; virtual ~Config() = default; struct Shared { int n = 6; }; };
template <typename... A> auto sum(A&&... a) -> decltype((a + ...)) { return (a + ...); }
std::ostream& operator<<(std::ostream& s, const Config& c) { return s << '}'; }
static_assert(sizeof(std::string) > 0);
constexpr int SHARED = 5;
extern "C" { void launch(void* stream); }
[[nodiscard]] __attribute__((noinline)) int helper() try { return 0; } catch (...) { return 1; }
BEGIN_FIELDS(Tiling) FIELD(int, n); END_FIELDS;
PYBIND11_MODULE(ops, m) { m.def("f", [](int x) { return x; }); }
int main() { k<<<1, nullptr, stream>>>(x); LOG("done"); }
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
def test_encodings_and_line_ends(tmp_path, encoding, newline):
    path = tmp_path / "my kernels" / "算子 1.asc"
    path.parent.mkdir()
    path.write_bytes(COMMENTED.replace("\n", newline).encode(encoding))
    assert results_of(emulator.load(path)) == [1, 2]
    path.write_bytes(COMMENTED.replace("(TWO)", "(X)").replace("\n", newline).encode(encoding))
    error = refusal(path)
    assert (error.file, error.line) == (str(path), 10)
    assert error.location.text[error.column - 1 :] == "X);"


def test_text_with_a_bom_and_crlf():
    assert results_of(emulator.load("\ufeff" + COMMENTED.replace("\n", "\r\n"))) == [1, 2]


def test_a_latin_1_comment(tmp_path):
    (tmp_path / "k.asc").write_bytes(kernel("/* café*/ put(1); // é\nput(2);").encode("latin-1"))
    assert results_of(emulator.load(tmp_path / "k.asc")) == [1, 2]


def test_a_gbk_character_that_ends_in_a_backslash_never_joins_lines(tmp_path):
    body = "#pragma region 誠\nput(1); // 誠 \nput(2); // 注释 \\\nput(3);\nput(4);"
    for encoding in ("gbk", "utf-8"):  # only the third line is continued
        (tmp_path / "k.asc").write_bytes(kernel(body).encode(encoding))
        assert results_of(emulator.load(tmp_path / "k.asc")) == [1, 2, 4]


def test_includes_are_found_beside_their_includer(tmp_path):
    (tmp_path / "sub dir").mkdir()
    (tmp_path / "sub dir/a.h").write_text('#pragma once\n#include "b.h"\nconstexpr int A = B + 1;')
    (tmp_path / "sub dir/b.h").write_text("#ifndef B_H\n#define B_H\nconstexpr int B = 4;\n#endif")
    includes = '#include "sub dir/a.h"\n#include "sub dir/a.h"\n#include "sub dir/b.h"'
    (tmp_path / "k.asc").write_text(kernel("put(A);", includes))
    assert results_of(emulator.load(tmp_path / "k.asc")) == [5]
    (tmp_path / "sub dir/b.h").write_text("\nconstexpr int B = C;")
    error = refusal(tmp_path / "k.asc")
    assert (error.file, error.line) == (str(tmp_path / "sub dir/b.h"), 2)


def test_a_missing_file_is_the_usual_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        emulator.load(tmp_path / "none.asc")


def test_defines():
    body = "#if MODE == 2 && FLAG && ON\nput(sizeof(TYPE)); put(SQUARE(3));\n#endif"
    defines = {"MODE": 2, "FLAG": None, "ON": True, "TYPE": "half", "SQUARE(x)": "x * x"}
    assert results(body, defines=defines) == [2, 9]
    with pytest.raises(ValueError, match="not a macro name"):
        results("", defines={"A B": 1})


def test_host_code_is_skipped_but_its_constants_are_shared():
    assert results("put(SHARED); put(Config::Shared{}.n);", HOST) == [5, 6]


def test_kernels_are_named_with_namespaces_and_template_arguments():
    program = emulator.load(
        """namespace ops { enum class Mode { ADD = 3 }; constexpr int N = 4;
        template <typename T, int n, Mode mode = Mode::ADD>
        __global__ __vector__ void k(__gm__ int64_t* out, int)
        { out[0] = 1; out[1] = sizeof(T) * n + int(mode); } }"""
    )
    assert program.kernels == ("ops::k",)
    assert results_of(program, "ops::k<half, N * 2>") == [19]
    assert results_of(program, "k<unsigned char, 1, Mode::ADD>") == [4]
    with pytest.raises(emulator.SourceError, match="`n` has no argument"):
        results_of(program, "k<half>")
    with pytest.raises(ValueError, match="ops::k"):
        results_of(program, "other")
