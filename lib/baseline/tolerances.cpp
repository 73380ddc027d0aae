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
const Table vllm_default = {
    {Format::f32, {1e-5, 1.3e-6}}, {Format::f16, {1e-3, 1e-3}}, {Format::bf16, {1e-3, 1.6e-2}},
    {Format::e4m3, {0.1, 0.1}},    {Format::i8, {1, 0}},
};

Table in_every_float(Tolerance pair) {
  return {{Format::f32, pair}, {Format::f16, pair}, {Format::bf16, pair}};
}

// The operators that vLLM tests with another pair than its default, by the format of the output.
// Each comment names the file under tests/kernels. Its gated activations are left out: vLLM wants
// them bit for bit equal to eager PyTorch, and a pair of zeros against f64 would be unfair to it.
const std::map<std::string, Table> vllm = {
    // core/test_layernorm.py
    {"rms_norm", in_every_float({1e-2, 1e-2})},
    // attention/test_attention.py
    {"paged_attention", in_every_float({1e-3, 1e-5})},
    // attention/test_flash_attn.py
    {"flash_attention", in_every_float({1.5e-2, 1e-2})},
    // attention/test_merge_attn_states.py
    {"merge_states",
     {{Format::f32, {1e-3, 1e-3}}, {Format::f16, {1e-3, 1e-3}}, {Format::bf16, {1e-3, 1e-2}}}},
    // moe/test_fused_topk.py
    {"topk", in_every_float({1e-2, 1e-2})},
    // quantization/test_cutlass_scaled_mm.py
    {"scaled_mm", in_every_float({0.15, 0.5})},
    // quantization/test_per_token_group_quant.py
    {"fp8_group", {{Format::e4m3, {0.15, 0.15}}, {Format::f32, {1e-2, 1e-2}}}},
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
    {"jsd",
     {{Format::f32, {1e-7, 1e-6}}, {Format::f16, {1e-3, 1e-3}}, {Format::bf16, {1e-7, 0.05}}}},
    // These two are from test_correctness_functional, which tests the activation alone.
    {"swiglu", {{Format::f32, {1, 1e-5}}, {Format::bf16, {1e4, 1e-2}}}},
    {"geglu", {{Format::f32, {1e-5, 1e-5}}, {Format::bf16, {1e-2, 1e-2}}}},
};

std::optional<Tolerance> look_up(const Table& table, Format format) {
  const auto found = table.find(format == Format::tf32 ? Format::f32 : format);
  return found == table.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Tolerance> look_up(const std::map<std::string, Table>& rows, const std::string& name,
                                 Format format) {
  const auto row = rows.find(name);
  return row == rows.end() ? std::nullopt : look_up(row->second, format);
}

std::vector<std::string> row_names(const std::map<std::string, Table>& rows) {
  std::vector<std::string> names;
  names.reserve(rows.size());
  for (const auto& [name, table] : rows) {
    names.push_back(name);
  }
  return names;
}

// The table's figure for f32 serves the wider formats, and that for bf16 the narrower.
Tolerance nearest(const Table& table, Format format) {
  const Format stand_in = info(format).bytes >= 4 ? Format::f32 : Format::bf16;
  return look_up(table, format).value_or(table.at(stand_in));
}

}  // namespace

std::vector<std::string> liger_rows() {
  return row_names(liger);
}

std::vector<std::string> vllm_rows() {
  return row_names(vllm);
}

bool liger_stands_in(const Settings& settings, Format format) {
  return !look_up(liger, settings.liger_row, format);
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
    const std::string& row = settings.vllm_row.empty() ? settings.liger_row : settings.vllm_row;
    return look_up(vllm, row, output).value_or(look_up(vllm_default, output).value_or(by_torch));
  }
  if (name == "kernelbench") {
    return nearest(kernelbench, tested);
  }
  if (name == "liger") {
    return look_up(liger, settings.liger_row, tested)
        .value_or(nearest(liger.at("layer_norm"), tested));
  }
  return std::nullopt;
}

}  // namespace numoracle::baseline
