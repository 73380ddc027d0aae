// Takes inputs from tensor files.
#pragma once

#include "inputs/draft.hpp"
#include "inputs/inputs.hpp"

namespace numoracle::inputs {

// `place` is {"file": PATH, "key": KEY}, or a path alone where the file has one tensor or one
// named `input`.
StoredTensor read_one_tensor(const json::Value& place, const std::string& input,
                             const FileReader& read);

// Reads a group's "file", whose keys are input names, and its "files", which gives a place for
// each.
Captured read_captured(const json::Value& group, const FileReader& read);

// Says whether the tensor is at least as long as `shape` on every axis, once its extra leading axes
// are folded into one.
bool covers(const StoredTensor& tensor, Format format, const Shape& shape);

// Fills the draft from the start of each axis of a tensor that covers it.
void copy_corner(const StoredTensor& tensor, TensorDraft& draft);

// Gives the stored elements that copy_corner() reads for a draft of this format and shape.
std::vector<ElementRun> corner_runs(const StoredTensor& tensor, Format format, const Shape& shape);

}  // namespace numoracle::inputs
