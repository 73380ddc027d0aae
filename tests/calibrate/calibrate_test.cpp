#include "calibrate/calibrate.hpp"

#include <algorithm>

#include "device/emulator/emulator.hpp"
#include "testing.hpp"

namespace numoracle::calibrate {
namespace {

using ir::Math;
using oracle::default_profile;
using oracle::TensorCore;

TEST_CASE("the default profile covers every measured one") {
  REQUIRE(oracle::built_in_profile("h200"));
  for (const std::string& name : oracle::built_in_profile_names()) {
    const auto measured = oracle::built_in_profile(name);
    for (const FunctionProbe& probe : function_probes(90)) {
      INFO(name << ": " << probe.expression << " in " << name_of(probe.format));
      const oracle::FunctionError found = allowed_error(*measured, probe);
      const oracle::FunctionError allowed = allowed_error(*default_profile(), probe);
      // Fast math may always use the precise function, whose bound may have another form.
      const FunctionProbe precise{probe.function, probe.format};
      CHECK(found.ulp <= std::max(allowed.ulp, allowed_error(*default_profile(), precise).ulp));
      CHECK(found.ulp_per_unit <= allowed.ulp_per_unit);
      CHECK(found.relative <= allowed.relative);
      CHECK(found.absolute <= allowed.absolute);
      CHECK(found.absolute_per_unit <= allowed.absolute_per_unit);
    }
    for (const auto& [format, models] : measured->tensor_cores) {
      const std::vector<TensorCore>& known = default_profile()->tensor_cores.at(format);
      for (const TensorCore& model : models) {
        CHECK(std::ranges::any_of(known, [&](const TensorCore& coarser) {
          return coarser.block == model.block && coarser.fraction_bits <= model.fraction_bits &&
                 coarser.result_bits <= model.result_bits;
        }));
      }
    }
  }
}

TEST_CASE("the emulator's functions stay inside the default profile") {
  const auto emulator = device::open_emulator(90);
  const Calibration calibration{
      .functions = measure_functions(*emulator, function_probes(90), *default_profile(), 1 << 16)};
  INFO(table_of(calibration));
  CHECK(uncovered(calibration).empty());
  for (const FunctionMeasurement& measured : calibration.functions) {
    CHECK(measured.ulp > 0.4);
  }
}

TEST_CASE("a function that is worse than its bound is found out, and widens the profile") {
  const std::vector<FunctionProbe> probes = {
      {"sqrt", Format::f32, Math::precise, "__fsqrt_rz(x)", "sqrt(x)"},
      {"exp", Format::f32, Math::precise, "expf(x)", "exp(x)"},
      {"log", Format::bf16, Math::fast, "hlog(x)", "log(x)"}};
  const auto emulator = device::open_emulator(80);
  const Calibration calibration{
      .functions = measure_functions(*emulator, probes, *default_profile(), 1 << 16)};
  REQUIRE(uncovered(calibration).size() == 1);
  CHECK_CONTAINS(uncovered(calibration)[0], "__fsqrt_rz(x) in f32 errs by ");

  const oracle::Profile profile = profile_of(calibration);
  CHECK(allowed_error(profile, probes[0]).ulp >= calibration.functions[0].ulp);
  CHECK(allowed_error(profile, probes[0]).ulp <= 1.001);
  // Only a sweep of every input may narrow a bound.
  CHECK(allowed_error(profile, probes[1]) == allowed_error(*default_profile(), probes[1]));
  CHECK(allowed_error(profile, probes[2]).ulp < allowed_error(*default_profile(), probes[2]).ulp);
}

TEST_CASE("a profile also covers the mma of half the probed depth") {
  const Calibration calibration{.device = {.architecture = 90},
                                .tensor_cores = {{"mma", Format::tf32, TensorCore{8, 25, 24}}}};
  const std::vector<TensorCore> both{{8, 25, 24}, {4, 25, 24}};
  CHECK(profile_of(calibration).tensor_cores.at(Format::tf32) == both);
  CHECK(oracle::load_profile("h200")->tensor_cores.at(Format::tf32) == both);
}

TEST_CASE("the probes recover the tensor cores of an emulated Ada GPU") {
  const auto emulator = device::open_emulator(89);
  const Calibration calibration{
      .device = emulator->describe(),
      .tensor_cores = measure_tensor_cores(*emulator, *default_profile(), 256)};
  INFO(table_of(calibration));
  const auto models = profile_of(calibration).tensor_cores;
  CHECK(models.at(Format::bf16) == std::vector<TensorCore>{{8, 24, 24}});
  CHECK(models.at(Format::tf32) == std::vector<TensorCore>{{4, 24, 24}});
  CHECK(models.at(Format::e4m3) == std::vector<TensorCore>{{16, 13, 14}});
  CHECK(uncovered(calibration).empty());
}

}  // namespace
}  // namespace numoracle::calibrate
