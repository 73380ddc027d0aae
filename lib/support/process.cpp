#include "support/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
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

std::vector<std::string> environment_with(const std::vector<std::string>& settings) {
  std::vector<std::string> environment = settings;
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    const auto replaces = [inherited](std::string_view setting) {
      return std::string_view(*inherited).starts_with(setting.substr(0, setting.find('=') + 1));
    };
    if (std::ranges::none_of(settings, replaces)) {
      environment.emplace_back(*inherited);
    }
  }
  return environment;
}

// The list ends with a null pointer, as exec() wants it to.
std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) {
    pointers.push_back(const_cast<char*>(word.c_str()));
  }
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

int start_process(const std::vector<std::string>& command,
                  const std::vector<Redirection>& descriptors,
                  const std::vector<std::string>& environment) {
  const std::vector<std::string> variables = environment_with(environment);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  // Each goes through a high number, so that one redirection cannot overwrite the source of the
  // next.
  constexpr int spare = 100;
  std::vector<Descriptor> copies;
  for (const Redirection& redirection : descriptors) {
    copies.emplace_back(::fcntl(redirection.ours, F_DUPFD_CLOEXEC, spare));
    posix_spawn_file_actions_adddup2(&actions, copies.back().get(), redirection.theirs);
  }
  pid_t child = 0;
  const int failure = ::posix_spawnp(&child, command[0].c_str(), &actions, nullptr,
                                     pointers_to(command).data(), pointers_to(variables).data());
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

ProcessResult run_process(const std::vector<std::string>& command,
                          const std::vector<std::string>& environment) {
  const Descriptor output(::memfd_create("stdout", MFD_CLOEXEC));
  const Descriptor errors(::memfd_create("stderr", MFD_CLOEXEC));
  const int status = wait_for_process(start_process(
      command, {{output.get(), STDOUT_FILENO}, {errors.get(), STDERR_FILENO}}, environment));
  return {status, contents_of(output), contents_of(errors)};
}

}  // namespace numoracle
