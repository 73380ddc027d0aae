#include "calibrate/functions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <tuple>

#include "calibrate/probe.hpp"

namespace numoracle::calibrate {
namespace {

using ir::Math;
using Operands = FunctionProbe::Operands;

struct UnaryFunction {
  const char* name;
  const char* intrinsic;  // This is a fast f32 form that needs no flag, or null.
  bool has_16_bit_form;
};

constexpr std::array<UnaryFunction, 12> unary_functions = {{
    {"sqrt", "sqrt_approx", true},
    {"rsqrt", nullptr, true},
    {"exp", "__expf", true},
    {"exp2", nullptr, true},
    {"expm1", nullptr, false},
    {"log", "__logf", true},
    {"log2", "__log2f", true},
    {"log1p", nullptr, false},
    {"tanh", "tanh_approx", true},
    {"erf", nullptr, false},
    {"sin", "__sinf", true},
    {"cos", "__cosf", true},
}};

void add_unary(std::vector<FunctionProbe>& probes, const UnaryFunction& function) {
  const std::string name = function.name;
  const std::string exact = name + "(x)";
  probes.push_back({name, Format::f32, Math::precise, name + "f(x)", exact});
  probes.push_back({name, Format::f32, Math::fast, name + "f(x)", exact, Operands::single, true});
  if (function.intrinsic != nullptr) {
    probes.push_back(
        {name, Format::f32, Math::fast, function.intrinsic + std::string("(x)"), exact});
  }
  if (function.has_16_bit_form) {
    probes.push_back({name, Format::f16, Math::precise, "h" + exact, exact});
    probes.push_back({name, Format::bf16, Math::precise, "h" + exact, exact});
  }
}

void add_division(std::vector<FunctionProbe>& probes) {
  // div.approx gives zero for a larger divisor.
  const char* in_range = "fabs(y) <= 0x1p126 ? x / y : NAN";
  const auto add = [&](Format format, Math math, const char* expression, const char* exact) {
    probes.push_back({"divide", format, math, expression, exact, Operands::pair});
  };
  add(Format::f32, Math::precise, "x / y", "x / y");
  add(Format::f32, Math::fast, "x / y", in_range);
  probes.back().fast_math_flag = true;
  add(Format::f32, Math::fast, "__fdividef(x, y)", in_range);
  add(Format::f32, Math::fast, "div_full(x, y)", "x / y");
  probes.push_back({"divide", Format::f32, Math::fast, "rcp_approx(x)", "1 / x"});
  for (const Format format : {Format::f16, Format::bf16}) {
    add(format, Math::precise, "__hdiv(x, y)", "x / y");
    probes.push_back({"divide", format, Math::precise, "hrcp(x)", "1 / x"});
  }
}

// These two mirror probes/functions.cu.
struct Sweep {
  oracle::FunctionError bound;
  double largest;
  std::uint64_t count;
  int precision;
  int min_exponent;
  int flushes;
  int padding = 0;
};

struct Worst {
  std::uint64_t share_of_bound = 0;
  std::uint64_t ulp = 0;
  std::uint64_t absolute = 0;
};

double measure_in(std::uint64_t worst) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(worst >> 32));
}

std::uint64_t input_count(const FunctionProbe& probe) {
  const bool small = probe.format != Format::f32 && probe.operands == Operands::single;
  return small ? std::uint64_t{1} << 16 : every_input;
}

std::string declaration(const std::string& name, const FunctionProbe& probe) {
  constexpr std::array makers = {"single", "pair", "power"};
  const char* narrow_type = probe.format == Format::f16 ? "__half" : "__nv_bfloat16";
  return fmt::format(
      "PROBE({}, {}, {}, {}, {})\n", name, probe.format == Format::f32 ? "float" : narrow_type,
      makers.at(static_cast<std::size_t>(probe.operands)), probe.expression, probe.exact);
}

device::Job job_for(const std::string& entry, const Sweep& sweep, int multiprocessors,
                    Worst& worst) {
  constexpr std::uint32_t threads = 256;
  const auto blocks = static_cast<std::uint32_t>(
      std::min<std::uint64_t>(sweep.count / threads + 1, 16 * std::max(multiprocessors, 1)));
  const auto bytes = std::as_bytes(std::span(&sweep, 1));
  const device::Launch launch{.entry = entry,
                              .grid = {blocks, 1, 1},
                              .block = {threads, 1, 1},
                              .arguments = {pointer_to(0), {{bytes.begin(), bytes.end()}}}};
  return {.buffers = {{"worst", std::as_writable_bytes(std::span(&worst, 1)), true}},
          .steps = {launch}};
}

// Fills in measurements whose probes take the same flags.
void measure_together(device::Device& device, const std::vector<FunctionMeasurement*>& group,
                      const oracle::Profile& profile, std::uint64_t max_inputs) {
  ProbeSource source{.file = "functions.cu"};
  if (group.front()->probe.fast_math_flag) {
    source.flags = {"--use_fast_math"};
  }
  for (const FunctionMeasurement* measurement : group) {
    const std::string name = fmt::format("Probe{}", source.kernels.size());
    source.appended += declaration(name, measurement->probe);
    source.kernels.push_back("measure<" + name + ">");
  }
  const device::Description description = device.describe();
  const compile::Build build = build_probes(source, description.architecture);

  std::vector<Worst> worst(group.size());
  std::vector<device::Job> jobs;
  for (std::size_t i = 0; i < group.size(); ++i) {
    const FunctionProbe& probe = group[i]->probe;
    const FormatInfo& format = info(probe.format);
    const Sweep sweep{.bound = allowed_error(profile, probe),
                      .largest = format.max,
                      .count = std::min(input_count(probe), max_inputs),
                      .precision = format.precision,
                      .min_exponent = format.min_exponent,
                      .flushes = probe.math == Math::fast && probe.format != Format::f16};
    jobs.push_back(job_for(build.entries[i], sweep, description.multiprocessors, worst[i]));
    group[i]->exhaustive = sweep.count == input_count(probe) &&
                           (probe.operands == Operands::single || probe.format != Format::f32);
  }
  run_probes(device, build, jobs);

  for (std::size_t i = 0; i < group.size(); ++i) {
    group[i]->ulp = measure_in(worst[i].ulp);
    group[i]->absolute = measure_in(worst[i].absolute);
    group[i]->share_of_bound = measure_in(worst[i].share_of_bound);
    group[i]->worst_input = worst[i].share_of_bound % input_count(group[i]->probe);
  }
}

}  // namespace

std::vector<FunctionProbe> function_probes(int architecture) {
  std::vector<FunctionProbe> probes;
  for (const UnaryFunction& function : unary_functions) {
    add_unary(probes, function);
  }
  add_division(probes);
  probes.push_back(
      {"power", Format::f32, Math::precise, "powf(x, y)", "pow(x, y)", Operands::power});
  for (const Format format : {Format::f16, Format::bf16}) {
    if (format == Format::f16 || architecture >= 90) {
      probes.push_back({"exp2", format, Math::fast, "ex2_approx(x)", "exp2(x)"});
      probes.push_back({"tanh", format, Math::fast, "tanh_approx(x)", "tanh(x)"});
    }
  }
  std::ranges::sort(probes, {}, [](const FunctionProbe& probe) {
    return std::tie(probe.format, probe.function, probe.math, probe.expression);
  });
  return probes;
}

oracle::FunctionError allowed_error(const oracle::Profile& profile, const FunctionProbe& probe) {
  oracle::FunctionError error = listed_error(profile, probe.function, probe.format, probe.math);
  if (error == oracle::FunctionError{}) {
    error = listed_error(profile, probe.function, Format::f32, probe.math);
    const double ulps = unit_roundoff(Format::f32) / unit_roundoff(probe.format);
    error.ulp = 0.5 + error.ulp * ulps;
    error.ulp_per_unit *= ulps;
  }
  return error;
}

std::vector<FunctionMeasurement> measure_functions(device::Device& device,
                                                   std::span<const FunctionProbe> probes,
                                                   const oracle::Profile& profile,
                                                   std::uint64_t max_inputs) {
  std::vector<FunctionMeasurement> measurements(probes.size());
  std::map<bool, std::vector<FunctionMeasurement*>> by_flag;
  for (std::size_t i = 0; i < probes.size(); ++i) {
    measurements[i].probe = probes[i];
    by_flag[probes[i].fast_math_flag].push_back(&measurements[i]);
  }
  for (const auto& [flag, group] : by_flag) {
    measure_together(device, group, profile, max_inputs);
  }
  return measurements;
}

}  // namespace numoracle::calibrate
