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

Shape folded(Shape shape, std::size_t rank) {
  rank = std::max<std::size_t>(rank, 1);
  while (shape.size() > rank) {
    shape[1] *= shape[0];
    shape.erase(shape.begin());
  }
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

Shape shape_for(const StoredTensor& tensor, Format format) {
  return tensor.shape_as(tensor.holds(format) ? format : tensor.default_format());
}

// Gives the place, in a tensor of the shape `whole`, of each row of its corner.
std::vector<ElementRun> rows_of_corner(const Shape& whole, const Shape& corner) {
  const Shape strides = row_major_strides(folded(whole, corner.size()));
  const std::int64_t width = corner.empty() ? 1 : corner.back();
  const std::int64_t count = element_count(corner);
  std::vector<ElementRun> rows;
  for (std::int64_t start = 0; start < count; start += width) {
    const Shape index = unravel(start, corner);
    std::int64_t first = 0;
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      first += index[axis] * strides[axis];
    }
    rows.push_back({first, first + width});
  }
  return rows;
}

}  // namespace

StoredTensor read_one_tensor(const json::Value& place, const std::string& input,
                             const FileReader& read) {
  const bool has_key = place.is_object();
  if (has_key) {
    place.allow_keys({"file", "key"});
  }
  const TensorFile file = read(has_key ? place.at("file") : place);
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
    const TensorFile file = read(*path);
    for (const StoredTensor& tensor : file.tensors) {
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
  const Shape stored = shape_for(tensor, format);
  return std::ranges::equal(folded(stored, shape.size()), folded(shape, shape.size()),
                            std::greater_equal());
}

void copy_corner(const StoredTensor& tensor, TensorDraft& draft) {
  const Tensor source = tensor.holds(draft.format) ? tensor.load(draft.format) : tensor.load();
  std::size_t row = 0;
  for (const ElementRun& run : rows_of_corner(source.shape(), draft.shape)) {
    source.read(run.begin, draft.row(row++));
  }
}

std::vector<ElementRun> corner_runs(const StoredTensor& tensor, Format format, const Shape& shape) {
  const Shape whole = shape_for(tensor, format);
  std::vector<ElementRun> runs = rows_of_corner(whole, shape);
  if (whole != tensor.shape) {  // Each stored element is a byte that holds two codes.
    for (ElementRun& run : runs) {
      run = {run.begin / 2, (run.end + 1) / 2};
    }
  }
  return runs;
}

}  // namespace numoracle::inputs
