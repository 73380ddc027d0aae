// Files that no library would write. Those that NumPy and safetensors do write are in tests/cli.
#include "support/files.hpp"
#include "support/error.hpp"
#include "tensor/file.hpp"
#include "testing.hpp"

namespace numoracle {
namespace {

using Values = std::vector<double>;

std::string little_endian(std::uint64_t value, int bytes) {
  std::string text;
  for (int i = 0; i < bytes; ++i) {
    text.push_back(static_cast<char>(value >> (8 * i)));
  }
  return text;
}

std::string safetensors(const std::string& header, const std::string& data) {
  return little_endian(header.size(), 8) + header + data;
}

std::string entry(const char* key, const char* dtype, const char* shape, int begin, int end) {
  return fmt::format(R"("{}":{{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})", key, dtype,
                     shape, begin, end);
}

std::string npy(const char* descr, const char* shape, const std::string& data,
                const char* fortran = "False") {
  const std::string header =
      fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}\n", descr, fortran, shape);
  return "\x93NUMPY\x01" + little_endian(0, 1) + little_endian(header.size(), 2) + header + data;
}

std::string error_loading(const std::string& contents) {
  return testing::error_of<InputError>([&] {
    for (const StoredTensor& tensor : TensorFile::parse(contents, "f").tensors) {
      tensor.load();
    }
  });
}

}  // namespace

TEST_CASE("every format comes back from safetensors as it was written") {
  Tensors tensors;
  for (const std::string& name : format_names()) {
    tensors[name] = Tensor::from_values(*parse_format(name), {3, 1}, Values{1, 2, 4});
  }
  tensors["empty"] = Tensor::from_values(Format::f32, {0, 5}, {});
  const TensorFile file = TensorFile::parse(to_safetensors(tensors, {{"a", "\"b\"\n"}}), "f");
  CHECK(file.metadata == Metadata{{"a", "\"b\"\n"}});
  for (const auto& [name, tensor] : tensors) {
    INFO(name);
    CHECK(file.at(name).holds(tensor.format()));
    CHECK(file.at(name).shape == tensor.shape());
    CHECK(file.at(name).load(tensor.format()).values() == tensor.values());
  }
}

TEST_CASE("a mapped tensor is not copied, and outlives its file") {
  const TemporaryFolder folder;
  write_file(folder / "f",
             to_safetensors({{"x", Tensor::from_values(Format::f32, {2}, Values{1, 2})}}));
  Tensor kept;
  {
    const TensorFile file = TensorFile::open(folder / "f");
    kept = file.at("x").load();
    CHECK(kept.bytes().data() == file.at("x").read().view.data());
  }
  CHECK(kept.values() == Values{1, 2});
}

TEST_CASE("a Fortran-order, big-endian tensor of three axes becomes row-major") {
  std::string data;
  for (const int value : {0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11}) {
    data += little_endian(static_cast<std::uint64_t>(value) << 24, 4);
  }
  const TensorFile file = TensorFile::parse(npy("'>i4'", "(2L, 3L, 2L)", data, "True"), "f");
  CHECK(file.tensors[0].load().values() == Values{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
}

TEST_CASE("F4 is read as bytes or as codes") {
  const TensorFile file =
      TensorFile::parse(safetensors("{" + entry("q", "F4", "[1,2]", 0, 1) + "}", "\x72"), "f");
  CHECK(file.at("q").load().values() == Values{0x72});
  CHECK(file.at("q").load(Format::e2m1).values() == Values{1, 6});
}

TEST_CASE("a conversion that would change a value is refused") {
  const Tensors tensors{{"x", Tensor::from_values(Format::f32, {2}, Values{1.5, 257})}};
  const TensorFile file = TensorFile::parse(to_safetensors(tensors), "f");
  CHECK(file.at("x").load(Format::f16).values() == Values{1.5, 257});
  CHECK_CONTAINS(testing::error_of<InputError>([&] { file.at("x").load(Format::bf16); }),
                 "f:x: element [1] is 257");
}

TEST_CASE("an unusable tensor does not spoil its neighbours") {
  const std::string header = "{" + entry("c", "C64", "[1]", 0, 8) + "," +
                             entry("deep", "U8", "[1,1,1,1,1,1,1,1,1]", 8, 9) + "," +
                             entry("x", "U8", "[]", 9, 10) + "}";
  const TensorFile file = TensorFile::parse(safetensors(header, "123456789A"), "f");
  CHECK(file.at("x").load().values() == Values{'A'});
  CHECK_CONTAINS(testing::error_of<InputError>([&] { file.at("c").load(); }), "C64");
  CHECK_CONTAINS(testing::error_of<InputError>([&] { file.at("deep").load(); }), "f:deep");
}

TEST_CASE("a damaged file is refused with the cause") {
  const auto one = [](const char* shape, int begin, int end) {
    return "{" + entry("x", "F16", shape, begin, end) + "}";
  };
  const std::string two =
      "{" + entry("x", "U8", "[2]", 0, 2) + "," + entry("y", "U8", "[2]", 1, 3) + "}";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "truncated"},
      {"1.0, 2.0, 3.0\n", "not a safetensors, .npy, .npz or torch.save file"},
      {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
      {little_endian(~std::uint64_t{0}, 8) + "{}", "claims a header of"},
      {safetensors(one("[2]", 0, 4), "123"), "truncated"},
      {safetensors(one("[3]", 0, 4), "1234"), "F16[3] takes 6 bytes"},
      {safetensors(one("[2]", 0, 4), "12345"), "no tensor has bytes 4 to 5"},
      {safetensors(one("[2]", 4, 0), "1234"), "not a range"},
      {safetensors(one("[-2]", 0, 4), "1234"), "f:x"},
      {safetensors(one("[4294967296,4294967296]", 0, 0), ""), "f:x"},
      {safetensors(two, "123"), "overlap"},
      {npy("'<f2'", "(2,)", "123"), "truncated"},
      {npy("'<f2'", "(1,)", "1234"), "the header is wrong"},
      {npy("'<f2'", "(99999999999999999999,)", ""), "64-bit integer"},
      {npy("'<f2'", "(2,)", "").substr(0, 30), "claims a header of"},
      {npy("'|O'", "(1,)", "pickle"), "'|O', is not supported"},
      {npy("[('a', '<f4')]", "(1,)", "1234"), "a structure"},
      {npy("'<V1'", "(1,)", "1"), "does not say whether"},
      {"PK\x03\x04 and no more", "directory at its end is missing"},
  };
  for (const auto& [contents, cause] : cases) {
    CHECK_CONTAINS(error_loading(contents), cause);
  }
}

}  // namespace numoracle
