// Changed lines and earlier revisions, in real repositories.
#include "support/git.hpp"

#include "support/error.hpp"
#include "support/process.hpp"
#include "testing.hpp"

namespace numoracle {
namespace {

// The repository `project`, on the branch main, has `library` as its submodule `third`. The library
// is on the branch master, and `plain` is no repository.
class Repositories {
 public:
  Repositories() {
    shell(R"(mkdir project library plain
        for file in project/k.cu project/other.cu library/lib.cuh plain/p.cuh; do seq 9 >$file; done
        cd library; git init -qb master; commit
        cd ../project; git init -qb main; git submodule -q add ../library third
        ln -s k.cu link.cu; echo 'k.cu export-ignore' >.gitattributes; commit)");
  }

  void shell(const std::string& script) const {
    const ProcessResult result = run_process({"sh", "-ec", R"(cd "$0"
        git() { command git -c user.name=a -c user.email=a@example.invalid \
                            -c protocol.file.allow=always "$@"; }
        commit() { git add -A; git commit -qm next; }
        )" + script,
                                              folder_.path()});
    INFO(result.errors);
    REQUIRE(result.status == 0);
  }

  // Returns "all", or the numbers of the changed lines.
  std::string changes(const std::string& file, const std::string& revision = "main") const {
    const ChangedLines changed =
        changed_lines({path(file)}, path("project"), revision).at(path(file));
    std::string text;
    for (const int line : changed.lines) {
      text += std::to_string(line);
    }
    return changed.all ? "all" : text;
  }

  std::string path(const std::string& file) const { return folder_ / file; }

 private:
  TemporaryFolder folder_;
};

TEST_CASE("a file is compared through its links, and a link that moved changes all of it") {
  const Repositories repositories;
  repositories.shell("sed -i 's/3/x/; /7/d' project/k.cu; ln -s project alias");
  CHECK(repositories.changes("project/k.cu") == "367");
  CHECK(repositories.changes("alias/link.cu") == "367");
  CHECK(repositories.changes("project/other.cu").empty());
  repositories.shell(
      "cd project; ln -sf other.cu link.cu; seq 9 >new.cu; seq 9 | tr '\\n' '\\r' >k.cu");
  CHECK(repositories.changes("project/link.cu") == "all");
  CHECK(repositories.changes("project/new.cu") == "all");
  CHECK(repositories.changes("project/k.cu") == "all");
}

TEST_CASE("a submodule is compared with the commit that the revision points to") {
  const Repositories repositories;
  CHECK(repositories.changes("project/third/lib.cuh").empty());
  repositories.shell(R"(cd project; git checkout -qb work
      (cd third; sed -i s/4/x/ lib.cuh; commit; git branch main)
      git submodule -q add ../library added; commit)");
  CHECK(repositories.changes("project/third/lib.cuh") == "4");
  CHECK(repositories.changes("project/added/lib.cuh") == "all");

  const UnpackedRevision earlier(repositories.path("project/k.cu"), "main");
  repositories.shell("ln -s project alias");
  CHECK(read_file(earlier.copy_of(repositories.path("alias/third/lib.cuh"))) ==
        read_file(repositories.path("library/lib.cuh")));
  CHECK(file_exists(earlier.copy_of(repositories.path("project/k.cu"))));
  CHECK(earlier.copy_of(repositories.path("plain/p.cuh")) == repositories.path("plain/p.cuh"));
}

TEST_CASE("a file outside the project is unchanged, but a mistyped revision is an error") {
  const Repositories repositories;
  repositories.shell("sed -i s/2/x/ library/lib.cuh");
  CHECK(repositories.changes("plain/p.cuh").empty());
  CHECK(repositories.changes("library/lib.cuh").empty());
  CHECK(repositories.changes("library/lib.cuh", "master") == "2");
  for (const char* file : {"project/k.cu", "project/third/lib.cuh"}) {
    CHECK_CONTAINS(testing::error_of<InputError>([&] { repositories.changes(file, "master"); }),
                   "has no revision 'master'");
  }
  CHECK_THROWS_AS(repositories.changes("plain/p.cuh", "mian"), InputError);
}

}  // namespace
}  // namespace numoracle
