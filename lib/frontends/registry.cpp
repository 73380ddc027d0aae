#include "frontends/registry.hpp"

#include <algorithm>

#include "frontends/cuda/front_end.hpp"
#include "frontends/python/front_end.hpp"

namespace numoracle::frontends {

std::span<const worker::FrontEnd* const> front_ends() {
  static const worker::FrontEnd* const all[] = {&cuda_front_end(), &python_front_end()};
  return all;
}

const worker::FrontEnd& front_end_of(const config::Implementation& implementation) {
  return **std::ranges::find_if(front_ends(), [&](const worker::FrontEnd* front_end) {
    return front_end->language().name == implementation.language;
  });
}

config::Languages languages() {
  config::Languages all;
  for (const worker::FrontEnd* front_end : front_ends()) {
    all.push_back(&front_end->language());
  }
  return all;
}

edit::OperatorNames shared_operators() {
  edit::OperatorNames names;
  for (const worker::FrontEnd* front_end : front_ends()) {
    names.add(front_end->operators());
  }
  return names;
}

}  // namespace numoracle::frontends
