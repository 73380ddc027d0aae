// The two links between a worker and its parent: a socket of JSON lines, and shared memory.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "support/descriptor.hpp"
#include "support/json.hpp"

namespace numoracle::worker {

// A worker finds the two links at these descriptors.
inline constexpr int channel_descriptor = 3;
inline constexpr int memory_descriptor = 4;

class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  // Once the other side has gone, send() gives false and receive() gives nothing.
  bool send(const json::Value& message);
  std::optional<json::Value> receive();

 private:
  Descriptor socket_;
  std::string received_;
};

class SharedMemory {
 public:
  SharedMemory();
  explicit SharedMemory(Descriptor file) : file_(std::move(file)) {}
  ~SharedMemory();
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;

  // Makes bytes() at least this long. It may move, and never shrinks under the other side.
  void reserve(std::size_t size);

  std::span<std::byte> bytes() const { return bytes_; }
  int descriptor() const { return file_.get(); }

 private:
  Descriptor file_;
  std::span<std::byte> bytes_;
};

}  // namespace numoracle::worker
