#include "launcher/host_process.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <cstring>

#include "device/controls.hpp"
#include "launcher/runtime/wire.h"
#include "support/error.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace numoracle::launcher {
namespace {

// Host code that only waits takes no processor time, so it gets this long besides. It is counted in
// short steps, so that a pause of the whole campaign cannot pass for a hang.
constexpr int spare_seconds = 20;
constexpr int step_milliseconds = 100;

// Host code that prints without end is stopped here.
constexpr rlim_t most_written_bytes = rlim_t{1} << 30;

bool is_own_fault(int signal) {
  return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL ||
         signal == SIGABRT || signal == SIGTRAP || signal == SIGXFSZ;
}

}  // namespace

HostProcess::HostProcess(const HostProgram& program, bool lists_kernels, double timeout_seconds)
    : timeout_seconds_(timeout_seconds), printed_(::memfd_create("printed", MFD_CLOEXEC)) {
  std::array<int, 2> ends{};
  if (!printed_ || ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw EnvironmentError("cannot make a socket for host code: {}", std::strerror(errno));
  }
  socket_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  std::vector<std::string> command = {program.path()};
  if (lists_kernels) {
    command.emplace_back("list");
  }
  process_ = start_process(command, {{theirs.get(), wire::socket_descriptor},
                                     {printed_.get(), STDOUT_FILENO},
                                     {printed_.get(), STDERR_FILENO}});
  const auto seconds = static_cast<rlim_t>(std::ceil(timeout_seconds));
  const rlimit time{seconds, seconds + spare_seconds};
  const rlimit size{most_written_bytes, most_written_bytes};
  ::prlimit(process_, RLIMIT_CPU, &time, nullptr);
  ::prlimit(process_, RLIMIT_FSIZE, &size, nullptr);
}

HostProcess::~HostProcess() {
  if (process_ != 0) {
    ::kill(process_, SIGKILL);
    wait_for_process(process_);
  }
}

void HostProcess::receive(std::span<std::byte> bytes) {
  const double most_seconds = 2 * timeout_seconds_ + spare_seconds;
  for (double waited = 0; !bytes.empty();) {
    pollfd readable{.fd = socket_.get(), .events = POLLIN};
    if (::poll(&readable, 1, step_milliseconds) <= 0) {
      waited += step_milliseconds / 1000.0;
      if (waited > most_seconds) {
        throw device::KernelFailure(
            device::Crash::Kind::hang,
            fmt::format("the host code did nothing for more than {} s", most_seconds));
      }
      continue;
    }
    const ssize_t count = ::recv(socket_.get(), bytes.data(), bytes.size(), 0);
    if (count > 0) {
      bytes = bytes.subspan(count);
    } else if (count == 0 || errno != EINTR) {
      fail_on_end();
    }
  }
}

void HostProcess::send(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count >= 0) {
      bytes = bytes.subspan(count);
    } else if (errno != EINTR) {
      fail_on_end();
    }
  }
}

void HostProcess::fail(const std::string& what) const {
  constexpr off_t most_bytes = 400;
  const off_t size = ::lseek(printed_.get(), 0, SEEK_END);
  std::string text(std::clamp<off_t>(size, 0, most_bytes), ' ');
  if (::pread(printed_.get(), text.data(), text.size(), size - std::ssize(text)) < 0) {
    text.clear();
  }
  std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' '; }, ' ');
  throw device::KernelFailure(
      device::Crash::Kind::fault,
      fmt::format("the host code {}{}{}", what,
                  trim(text).empty() ? "" : ", after it printed: ", trim(text)));
}

// A signal from outside, as when the machine is short of memory, must not count against a mutant.
void HostProcess::fail_on_end() {
  int status = 0;
  while (::waitpid(process_, &status, 0) < 0 && errno == EINTR) {
  }
  process_ = 0;
  if (!WIFSIGNALED(status)) {
    fail(fmt::format("exits with status {}", WEXITSTATUS(status)));
  }
  const int signal = WTERMSIG(status);
  if (signal == SIGXCPU) {
    throw device::KernelFailure(
        device::Crash::Kind::hang,
        fmt::format("the host code ran for more than {} s", std::ceil(timeout_seconds_)));
  }
  if (!is_own_fault(signal)) {
    throw EnvironmentError("the host code of a call was stopped by signal {}", signal);
  }
  fail(fmt::format("dies of signal {} ({})", signal, ::strsignal(signal)));
}

}  // namespace numoracle::launcher
