#include "compile/flags.hpp"

#include "compile/nvcc_flags.hpp"
#include "compile/toolkit.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "testing.hpp"

namespace numoracle::compile {
namespace {

using Strings = std::vector<std::string>;

NvccFlags written(const Strings& strings) {
  NvccFlags flags;
  flags.read(split_flags(strings), "/project", NvccFlags::Author::person);
  return flags;
}

TEST_CASE("only the flags that bear on PTX reach the compiler") {
  const NvccFlags flags =
      written({"-O3", "-Xcompiler", "-fPIC -DHOST", "-use_fast_math", "--fmad", "true", "-U", "B",
               "-std=gnu++20", "--expt-relaxed-constexpr", "-Wall", "-lcuda", "-DA=1,C"});
  const Unit unit{.defines = flags.defines,
                  .flags = flags.device_flags,
                  .target = ptx::parse_target("sm_100f").value()};
  CHECK(flags.warnings.empty());
  CHECK(join(device_options(unit, {"-fmad=false"}), " ") ==
        "-arch=compute_100f -DHOST -DA=1 -DC -UB --use_fast_math --fmad=false --std=c++20");
  CHECK(assembler_may_contract(unit, {}));
  CHECK_FALSE(assembler_may_contract(unit, {"-fmad=false"}));
  CHECK_FALSE(
      assembler_may_contract({.flags = written({"-Xptxas", "-v,-fmad=false"}).device_flags}, {}));
}

TEST_CASE("one string may hold several flags, and a macro or a path may hold spaces") {
  const NvccFlags flags =
      written({"-O3 --use_fast_math\t--ftz false ", "-DT=unsigned int", "-DA=1 -DB=x - y -I inc",
               "-I/my kernels", R"(-DNAME="a b")", "-D", "C=1 -2", "-Xptxas=-v -dlcm=cg", ""});
  CHECK(flags.device_flags == Strings{"--use_fast_math", "--ftz=false"});
  CHECK(flags.defines == Strings{"T=unsigned int", "A=1", "B=x - y", R"(NAME="a b")", "C=1 -2"});
  CHECK(flags.include_folders == Strings{"/project/inc", "/my kernels"});
}

TEST_CASE("no flag hides another") {
  for (const Strings& strings : {Strings{"-Wall;-DB;--ftz=true"}, Strings{"-DB\xC2\xA0--ftz=true"},
                                 Strings{"-Werror", "-DB", "-maxrregcount --ftz true"}}) {
    CHECK(written(strings).defines == Strings{"B"});
    CHECK(written(strings).device_flags == Strings{"--ftz=true"});
  }
  CHECK(written({"-DB=a;-1", "-Xlinker", "-DC"}).defines == Strings{"B=a;-1"});
}

TEST_CASE("what a source can observe of a flag is kept, or else named") {
  CHECK(written({"-G", "-DA"}).defines == Strings{"__CUDACC_DEBUG__", "A"});
  CHECK_CONTAINS(join(written({"-Xcompiler", "-fPIC,-funsigned-char"}).warnings, ""),
                 "-funsigned-char");
}

TEST_CASE("system folders are searched last") {
  CHECK(written({"-isystem", "/a", "-I/b", "--system-include=/c", "-I/d"}).include_folders ==
        Strings{"/b", "/d", "/a", "/c"});
}

TEST_CASE("flags that leave the device's code alone pass in silence") {
  const NvccFlags flags = written({"-t0 -g3 -pipe -fno-fast-math --display-error-number --dopt=on",
                                   "-Xptxas=--allow-expensive-optimizations=true,--fmad=true"});
  CHECK(flags.warnings.empty());
  CHECK(flags.device_flags.empty());
}

TEST_CASE("a misspelt flag is an error, and an unknown one for the host a warning") {
  const auto error = [](const std::string& flag) {
    return testing::error_of<InputError>([&] { written({flag}); });
  };
  for (const char* flag :
       {"-fmda=false", "-ftzz=true", "-fmda", "-fast-math", "-fno-fmad", "-O3 --use_fast_mth",
        "-DA -fmda=false", "-DA=1 --restrct", "--prec_div=false"}) {
    CHECK_CONTAINS(error(flag), "unknown compiler flag");
  }
  CHECK_CONTAINS(error("--use-fast-math"), "did you mean '--use_fast_math'");
  CHECK_CONTAINS(error("--fmad=flase"), "takes true or false");
  CHECK_CONTAINS(error("--use_fast_math=false"), "takes no value");
  CHECK_CONTAINS(error("-Xptxas --fmda=false"), "did you mean '--fmad=false'");
  CHECK_CONTAINS(error("-std=c++71"), "unknown standard");
  CHECK_CONTAINS(error("-arch=sm90"), "needs a target such as");
  CHECK_CONTAINS(written({"-funsigned-char"}).warnings.at(0), "no effect on the kernel");
}

TEST_CASE("the target is that of the image that the driver would load") {
  const auto chosen = [](const std::string& flags, int device) {
    return name_of(choose_target(written({flags}).gencodes(), device));
  };
  const std::string fat =
      "-gencode arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=sm_90 "
      "-gencode arch=compute_90a,code=sm_90a -gencode arch=compute_100f,code=sm_100f "
      "-gencode arch=compute_86,code=[compute_86] --generate-code code=sm_120,arch=compute_120";
  CHECK(chosen(fat, 80) == "sm_80");
  CHECK(chosen(fat, 89) == "sm_80");  // Machine code of its major version beats newer PTX.
  CHECK(chosen(fat, 90) == "sm_90a");
  CHECK(chosen(fat, 103) == "sm_100f");
  CHECK(chosen(fat, 110) == "sm_86");
  CHECK(chosen(fat, 121) == "sm_120");
  CHECK(chosen(fat, 75) == "sm_80");
  CHECK(chosen("-arch=sm_90a", 90) == "sm_90a");
  CHECK(chosen("-arch=sm_90a", 100) == "sm_90");
  CHECK(chosen("-arch=compute_80 -code=sm_80,sm_90", 90) == "sm_80");
  CHECK(chosen("-arch=all-major", 89) == "sm_80");
  if (find_toolkit()) {
    CHECK(chosen("-O3", 86) == "sm_86");
    CHECK(chosen("-arch=sm_30 -gencode arch=compute_80,code=sm_80", 90) == "sm_80");
    CHECK(chosen("-arch=native", 75) == "sm_75");
    CHECK(chosen("-O3", 99) == "sm_90");  // No toolkit knows this device.
  }
}

TEST_CASE("a unit that moves to another device takes its target, and says what that costs") {
  Unit unit{.sources = {{"k.cu", "#if __CUDA_ARCH__ >= 900"}},
            .target = {90},
            .gencodes = written({"-gencode=arch=compute_80,code=sm_80 -arch=sm_90"}).gencodes(),
            .fidelity = {.unchecked = ""}};
  CHECK(retarget(unit, 90).empty());
  CHECK(unit.fidelity.unchecked.empty());
  CHECK_CONTAINS(retarget(unit, 86).at(0), "--architecture 86");
  CHECK(unit.target == ptx::Target{80});
  CHECK_CONTAINS(unit.fidelity.unchecked, "checked for sm_90");
}

}  // namespace
}  // namespace numoracle::compile
