#include "compile/dependencies.hpp"

#include <chrono>
#include <filesystem>
#include <thread>

#include "compile/toolkit.hpp"
#include "support/files.hpp"
#include "testing.hpp"

namespace numoracle::compile {
namespace {

// The clock that files take their times from ticks every few milliseconds.
void let_clock_tick() {
  std::this_thread::sleep_for(std::chrono::milliseconds(12));
}

// A main file that includes gain.h, which is in the second of two include folders.
struct SourceTree {
  TemporaryFolder root;
  std::string text = "#include <gain.h>\n#if __has_include(\"extra.h\")\n#endif\n";

  SourceTree() {
    write_file(root / "k.cu", text);
    write_file(root / "v1/gain.h", "1");
    write_file(root / "v2/gain.h", "2");
    std::filesystem::create_directory_symlink("v1", root / "second");
    let_clock_tick();
  }

  Dependencies read() const {
    Dependencies dependencies({root / "first", root / "second"});
    dependencies.add_file(root / "k.cu", text);
    dependencies.add_file(root / "second/gain.h");
    return dependencies;
  }
};

TEST_CASE("a record holds until the compiler would read other bytes") {
  if (!find_toolkit()) {
    return testing::skip("needs the CUDA Toolkit");
  }
  const SourceTree tree;
  const json::Value record = tree.read().record().value();
  write_file(tree.root / "unrelated.h", "");
  write_file(tree.root / "v1/gain.h", "1");
  REQUIRE(Dependencies::is_current(record));

  SECTION("a header changes behind a link") {
    write_file(tree.root / "v1/gain.h", "3");
  }
  SECTION("the link leads elsewhere") {
    std::filesystem::remove(tree.root / "second");
    std::filesystem::create_directory_symlink("v2", tree.root / "second");
  }
  SECTION("a new header hides the old") {
    write_file(tree.root / "first/gain.h", "1");
  }
  SECTION("a header that was only asked about appears") {
    write_file(tree.root / "extra.h", "");
  }
  CHECK_FALSE(Dependencies::is_current(record));
}

TEST_CASE("there is no record of a reading that may already be out of date") {
  if (!find_toolkit()) {
    return testing::skip("needs the CUDA Toolkit");
  }
  const SourceTree tree;
  Dependencies dependencies = tree.read();
  REQUIRE(dependencies.record());

  SECTION("a header appears while the compiler runs") {
    write_file(tree.root / "first/gain.h", "4");
  }
  SECTION("a macro names a header that is only asked about") {
    dependencies.add_file(tree.root / "k.cu", "#if __has_include(EXTRA)");
  }
  CHECK_FALSE(dependencies.record());
}

}  // namespace
}  // namespace numoracle::compile
