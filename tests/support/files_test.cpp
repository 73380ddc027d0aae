// Paths through links, and temporary folders.
#include "support/files.hpp"

#include <filesystem>

#include "support/process.hpp"
#include "testing.hpp"

namespace numoracle {
namespace {

TEST_CASE("paths lead where the operating system takes them") {
  const TemporaryFolder folder;
  const std::string top = real_path(folder.path());
  write_file(top + "/a/b/file", "");
  std::filesystem::create_symlink("a/b", top + "/link");
  std::filesystem::create_symlink("link/later", top + "/dangling");
  std::filesystem::create_symlink("loop", top + "/loop");
  std::filesystem::create_hard_link(top + "/a/b/file", top + "/hard");

  CHECK(absolute_path(top + "/link/./file") == top + "/link/file");
  CHECK(absolute_path(top + "/link/./../x") == top + "/a/x");
  CHECK(absolute_path(top + "/a/absent/../") == top + "/a/");
  CHECK(real_path(top + "/link/") == top + "/a/b");
  CHECK(real_path(top + "/dangling/x") == top + "/a/b/later/x");
  CHECK(real_path(top + "/loop") == top + "/loop");
  CHECK(same_file(top + "/hard", top + "/link/file"));
  CHECK(same_file(top + "/dangling", top + "/a/b/later/"));
  CHECK_FALSE(same_file(top + "/link/..", top));
}

TEST_CASE("only the temporary folders that no process holds are swept away") {
  const TemporaryFolder in_use;
  const std::string abandoned = in_use.path() + "-abandoned";
  write_file(abandoned + "/unit.pch", "");
  remove_abandoned_folders();
  CHECK_FALSE(file_exists(abandoned));
  CHECK(file_exists(in_use.path()));
}

TEST_CASE("a file's drafts are removed, and its neighbours are not") {
  const TemporaryFolder folder;
  for (const char* name : {"report.md.123.part", "report.md", "notes.123.part"}) {
    write_file(folder / name, "");
  }
  remove_drafts(folder / "report.md");
  CHECK_FALSE(file_exists(folder / "report.md.123.part"));
  CHECK(file_exists(folder / "report.md"));
  CHECK(file_exists(folder / "notes.123.part"));
}

TEST_CASE("a process can be given variables in place of those it inherits") {
  CHECK(run_process({"printenv", "PATH"}, {"PATH=/other"}).output == "/other\n");
}

}  // namespace
}  // namespace numoracle
