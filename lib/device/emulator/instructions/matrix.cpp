#include "device/emulator/instructions/families.hpp"
namespace numoracle::device::emulator {
Family matrix_family() {
  return {};
}
}  // namespace numoracle::device::emulator
