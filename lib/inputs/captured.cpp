#include "inputs/captured.hpp"

#include <algorithm>

#include "support/error.hpp"

namespace numoracle::inputs {
namespace {

// Adds the place in the config to what the file readers say.
template <typename Action>
auto located(const json::Value& place, Action action) {
  try {
    return action();
  } catch (const InputError& error) {
    place.fail(error.what());
  }
}

TensorFile parse_file(const json::Value& path, const FileReader& read) {
  std::string contents = read(path);
  return located(path, [&] { return TensorFile::parse(std::move(contents), path.string()); });
}

Shape folded(Shape shape, std::size_t rank) {
  rank = std::max<std::size_t>(rank, 1);
  while (shape.size() > rank) {
    shape[1] *= shape[0];
    shape.erase(shape.begin());
  }
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

}  // namespace

StoredTensor read_one_tensor(const json::Value& place, const std::string& input,
                             const FileReader& read) {
  const bool has_key = place.is_object();
  if (has_key) {
    place.allow_keys({"file", "key"});
  }
  const TensorFile file = parse_file(has_key ? place.at("file") : place, read);
  const std::string key = has_key ? place.at("key").string() : input;
  return located(place, [&] {
    const StoredTensor& tensor =
        !has_key && file.tensors.size() == 1 ? file.tensors[0] : file.at(key);
    tensor.require_usable();
    return tensor;
  });
}

Captured read_captured(const json::Value& group, const FileReader& read) {
  Captured captured;
  if (const json::Value* path = group.find("file")) {
    for (const StoredTensor& tensor : parse_file(*path, read).tensors) {
      if (tensor.key.empty()) {
        path->fail(R"(this file names no input; write "files": {"INPUT": "PATH"})");
      }
      captured[tensor.key] = tensor;
    }
  }
  if (const json::Value* places = group.find("files")) {
    for (const auto& [input, place] : places->object()) {
      captured[input] = read_one_tensor(place, input, read);
    }
  }
  if (captured.empty()) {
    group.fail("this group's files hold no tensor");
  }
  return captured;
}

bool covers(const StoredTensor& tensor, Format format, const Shape& shape) {
  const Shape stored = tensor.shape_as(tensor.holds(format) ? format : tensor.default_format());
  return std::ranges::equal(folded(stored, shape.size()), folded(shape, shape.size()),
                            std::greater_equal());
}

void copy_corner(const StoredTensor& tensor, TensorDraft& draft) {
  const Tensor source = tensor.holds(draft.format) ? tensor.load(draft.format) : tensor.load();
  const Shape strides = row_major_strides(folded(source.shape(), draft.shape.size()));
  for (std::size_t row = 0; row < draft.rows(); ++row) {
    const Shape index = unravel(static_cast<std::int64_t>(row * draft.width), draft.shape);
    std::int64_t first = 0;
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      first += index[axis] * strides[axis];
    }
    source.read(first, draft.row(row));
  }
}

}  // namespace numoracle::inputs
