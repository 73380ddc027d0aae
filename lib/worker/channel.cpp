#include "worker/channel.hpp"

#include <sys/mman.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "support/error.hpp"

namespace numoracle::worker {

bool Channel::send(const json::Value& message) {
  const std::string line = message.dump() + "\n";
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t sent = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) {
      return false;
    }
    rest.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  return true;
}

std::optional<json::Value> Channel::receive() {
  std::array<char, 65536> chunk;
  std::size_t end = received_.find('\n');
  while (end == std::string::npos) {
    const ssize_t count = ::recv(socket_.get(), chunk.data(), chunk.size(), 0);
    if (count == 0 || (count < 0 && errno != EINTR)) {
      return std::nullopt;
    }
    const std::size_t searched = received_.size();
    received_.append(chunk.data(), std::max<ssize_t>(count, 0));
    end = received_.find('\n', searched);
  }
  json::Value message = json::parse(std::string_view(received_).substr(0, end), "worker message");
  received_.erase(0, end + 1);
  return message;
}

SharedMemory::SharedMemory() : file_(::memfd_create("numoracle", MFD_CLOEXEC)) {
  if (!file_) {
    throw EnvironmentError("cannot make shared memory: {}", std::strerror(errno));
  }
}

SharedMemory::~SharedMemory() {
  if (!bytes_.empty()) {
    ::munmap(bytes_.data(), bytes_.size());
  }
}

void SharedMemory::reserve(std::size_t size) {
  if (size <= bytes_.size()) {
    return;
  }
  const auto length = static_cast<off_t>(size);
  void* address = MAP_FAILED;
  if (::lseek(file_.get(), 0, SEEK_END) >= length || ::ftruncate(file_.get(), length) == 0) {
    address = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  }
  if (address == MAP_FAILED) {
    throw EnvironmentError("cannot map {} bytes of shared memory: {}", size, std::strerror(errno));
  }
  if (!bytes_.empty()) {
    ::munmap(bytes_.data(), bytes_.size());
  }
  bytes_ = {static_cast<std::byte*>(address), size};
}

}  // namespace numoracle::worker
