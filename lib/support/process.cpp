#include "support/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <cerrno>
#include <cstring>

#include "support/descriptor.hpp"
#include "support/error.hpp"

namespace numoracle {
namespace {

std::string contents_of(const Descriptor& file) {
  std::string text(::lseek(file.get(), 0, SEEK_END), '\0');
  const ssize_t count = ::pread(file.get(), text.data(), text.size(), 0);
  text.resize(std::max<ssize_t>(count, 0));
  return text;
}

}  // namespace

int start_process(const std::vector<std::string>& command,
                  const std::vector<Redirection>& descriptors) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) {
    words.push_back(const_cast<char*>(word.c_str()));
  }
  words.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  // Through high numbers first, so that one redirection cannot overwrite the source of the next.
  constexpr int spare = 100;
  std::vector<Descriptor> copies;
  for (const Redirection& redirection : descriptors) {
    copies.emplace_back(::fcntl(redirection.ours, F_DUPFD_CLOEXEC, spare));
    posix_spawn_file_actions_adddup2(&actions, copies.back().get(), redirection.theirs);
  }
  pid_t child = 0;
  const int failure = ::posix_spawnp(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) {
    throw EnvironmentError("cannot start {}: {}", command[0], std::strerror(failure));
  }
  return child;
}

int wait_for_process(int process) {
  int status = 0;
  while (::waitpid(process, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

ProcessResult run_process(const std::vector<std::string>& command) {
  const Descriptor output(::memfd_create("stdout", MFD_CLOEXEC));
  const Descriptor errors(::memfd_create("stderr", MFD_CLOEXEC));
  const int status = wait_for_process(
      start_process(command, {{output.get(), STDOUT_FILENO}, {errors.get(), STDERR_FILENO}}));
  return {status, contents_of(output), contents_of(errors)};
}

}  // namespace numoracle
