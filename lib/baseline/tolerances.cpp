#include "baseline/tolerances.hpp"

namespace numoracle::baseline {
namespace {

using Table = std::map<Format, Tolerance>;

// torch/testing/_comparison.py. Other formats are compared exactly.
const Table torch = {
    {Format::f64, {1e-7, 1e-7}},
    {Format::f32, {1e-5, 1.3e-6}},
    {Format::f16, {1e-5, 1e-3}},
    {Format::bf16, {1e-5, 1.6e-2}},
};

// vLLM's tests/kernels/allclose_default.py, and its tests of FP8 and INT8 kernels.
const Table vllm = {
    {Format::f32, {1e-5, 1.3e-6}}, {Format::f16, {1e-3, 1e-3}}, {Format::bf16, {1e-3, 1.6e-2}},
    {Format::e4m3, {0.1, 0.1}},    {Format::i8, {1, 0}},
};

// KernelBench's src/kernelbench/eval.py.
const Table kernelbench = {
    {Format::f32, {1e-4, 1e-4}},
    {Format::f16, {1e-2, 1e-2}},
    {Format::bf16, {1e-2, 1e-2}},
};

// Liger-Kernel's test/transformers/test_ROW.py.
const std::map<std::string, Table> liger = {
    {"rms_norm", {{Format::f32, {1e-4, 1e-6}}, {Format::bf16, {0.2, 0.02}}}},
    {"layer_norm", {{Format::f32, {1e-5, 1e-5}}, {Format::bf16, {0.02, 0.02}}}},
    {"softmax", {{Format::f32, {1e-5, 1e-5}}, {Format::bf16, {0.05, 0.05}}}},
    {"rope",
     {{Format::f32, {1e-5, 1e-5}}, {Format::f16, {1e-2, 1e-5}}, {Format::bf16, {0.1, 1e-5}}}},
    {"cross_entropy", {{Format::f32, {1e-8, 1e-6}}, {Format::bf16, {1e-8, 0.05}}}},
    {"kl_div",
     {{Format::f32, {1e-8, 1e-6}}, {Format::f16, {1e-3, 1e-3}}, {Format::bf16, {1e-8, 0.05}}}},
};

std::optional<Tolerance> look_up(const Table& table, Format format) {
  const auto found = table.find(format == Format::tf32 ? Format::f32 : format);
  return found == table.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Tolerance> ligers_own(const Settings& settings, Format format) {
  const auto row = liger.find(settings.liger_row);
  return row == liger.end() ? std::nullopt : look_up(row->second, format);
}

// The table's figure for f32 serves the wider formats, and that for bf16 the narrower.
Tolerance nearest(const Table& table, Format format) {
  const Format stand_in = info(format).bytes >= 4 ? Format::f32 : Format::bf16;
  return look_up(table, format).value_or(table.at(stand_in));
}

}  // namespace

std::vector<std::string> liger_rows() {
  std::vector<std::string> rows;
  rows.reserve(liger.size());
  for (const auto& [row, table] : liger) {
    rows.push_back(row);
  }
  return rows;
}

bool liger_stands_in(const Settings& settings, Format format) {
  return !ligers_own(settings, format);
}

std::optional<Tolerance> fixed_tolerance(const std::string& name, const Settings& settings,
                                         Format output, Format tested) {
  if (const auto own = settings.own.find(name); own != settings.own.end()) {
    return own->second;
  }
  const Tolerance by_torch = look_up(torch, output).value_or(Tolerance{});
  if (name == "torch") {
    return by_torch;
  }
  if (name == "vllm") {
    return look_up(vllm, output).value_or(by_torch);
  }
  if (name == "kernelbench") {
    return nearest(kernelbench, tested);
  }
  if (name == "liger") {
    return ligers_own(settings, tested).value_or(nearest(liger.at("layer_norm"), tested));
  }
  return std::nullopt;
}

}  // namespace numoracle::baseline
