// Every result is in the store as soon as it is known, so a run has nothing to save at a signal. It
// only has to tidy up, which a handler cannot safely do: the other threads would carry on, and
// might store a compile that failed for want of its folder. So the handler replaces the whole
// process with the hidden command `interrupted`, which has no threads and holds no locks.
#include "interrupt.hpp"

#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>

#include "command.hpp"
#include "support/error.hpp"
#include "support/log.hpp"
#include "support/process.hpp"

namespace numoracle::app {
namespace {

constexpr std::array stopping_signals = {SIGHUP, SIGINT, SIGTERM};

void die_of(int signal) {
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, signal);
  ::pthread_sigmask(SIG_UNBLOCK, &blocked, nullptr);
}

void hand_over(int signal) {
  constexpr std::string_view message = "\ninterrupted; the same command resumes\n";
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, message.data(), message.size());
  const std::array<char, 3> number = {static_cast<char>('0' + signal / 10),
                                      static_cast<char>('0' + signal % 10)};
  ::execl("/proc/self/exe", "numoracle", "interrupted", number.data(), nullptr);
  die_of(signal);
}

// The workers of the run are still this process's children.
Exit tidy_up(const Arguments& arguments) {
  std::ifstream children("/proc/thread-self/children");
  const std::vector<int> workers{std::istream_iterator<int>(children), {}};
  for (const int worker : workers) {
    ::kill(worker, SIGKILL);
    wait_for_process(worker);
  }
  remove_abandoned_folders();
  die_of(*arguments.integer("SIGNAL", 1, SIGTERM));
  return Exit::failure;
}

const Registration interrupted_command({
    "interrupted",
    "",
    {{"SIGNAL", "The number of the signal that stopped the run", Option::Count::required}},
    tidy_up,
});

}  // namespace

InterruptGuard::InterruptGuard() {
  try {
    ::setenv("TMPDIR", folder_.emplace().path().c_str(), 1);
  } catch (const EnvironmentError& error) {
    log::debug(error.what());  // A run may need no temporary file; one that does fails then.
  }
  // All three stay blocked from the first until the end, so that a second cannot cut the tidying
  // short.
  struct sigaction action{};
  action.sa_handler = hand_over;
  for (const int signal : stopping_signals) {
    sigaddset(&action.sa_mask, signal);
  }
  for (const int signal : stopping_signals) {
    // nohup asks for SIGHUP to be ignored.
    struct sigaction inherited{};
    ::sigaction(signal, nullptr, &inherited);
    if (signal != SIGHUP || inherited.sa_handler != SIG_IGN) {
      ::sigaction(signal, &action, nullptr);
    }
  }
}

InterruptGuard::~InterruptGuard() {
  ::setenv("TMPDIR", temporary_root().c_str(), 1);
}

}  // namespace numoracle::app
