// .npz: a zip archive of .npy files.
#include <set>

#include "support/error.hpp"
#include "tensor/readers.hpp"

namespace numoracle::readers {
namespace {

StoredTensor describe_member(const ZipMember& member) try {
  const std::size_t offset = npy_data_offset(member.start(npy_prefix_bytes).view, member.origin);
  if (offset > member.size) {
    throw InputError("{}: truncated: it ends inside its header", member.origin);
  }
  StoredTensor tensor = describe_npy(member.start(offset).view, member.size, member.origin);
  tensor.read = [member, offset] { return member.contents().part(offset, member.size - offset); };
  return tensor;
} catch (const InputError& error) {
  return {.origin = member.origin, .fault = error.what()};
}

}  // namespace

TensorFile read_npz(std::vector<ZipMember> members, const std::string& name) {
  constexpr std::string_view suffix = ".npy";
  TensorFile result{.name = name};
  std::set<std::string> keys;
  for (ZipMember& member : members) {
    if (!member.name.ends_with(suffix)) {
      continue;
    }
    const std::string key = member.name.substr(0, member.name.size() - suffix.size());
    if (!keys.insert(key).second) {
      throw InputError("{}: two tensors are named '{}'", name, key);
    }
    require_few_tensors(keys.size(), name);
    member.origin = fmt::format("{}:{}", name, key);
    result.tensors.emplace_back(describe_member(member)).key = key;
  }
  return result;
}

}  // namespace numoracle::readers
