// What torch.save writes: a zip archive with one folder, in which data.pkl describes the saved
// object and data/KEY holds the bytes of each storage. A tensor is a strided view of a storage.
#include <algorithm>
#include <array>
#include <cstring>

#include "support/error.hpp"
#include "tensor/pickle.hpp"
#include "tensor/readers.hpp"

namespace numoracle::readers {
namespace {

constexpr std::string_view pickle_suffix = "/data.pkl";
constexpr std::size_t max_pickle_bytes = std::size_t{32} << 20;
constexpr std::size_t max_key_bytes = 1024;
constexpr int max_nesting = 16;

bool is_pickle(const ZipMember& member) {
  return member.name.ends_with(pickle_suffix);
}

struct TorchType {
  std::string_view storage;  // Only the older types have a class of storage.
  std::string_view dtype;
  Format format;
};

constexpr auto torch_types = std::to_array<TorchType>({
    {"torch.DoubleStorage", "torch.float64", Format::f64},
    {"torch.FloatStorage", "torch.float32", Format::f32},
    {"torch.BFloat16Storage", "torch.bfloat16", Format::bf16},
    {"torch.HalfStorage", "torch.float16", Format::f16},
    {"torch.CharStorage", "torch.int8", Format::i8},
    {"torch.ByteStorage", "torch.uint8", Format::u8},
    {"torch.IntStorage", "torch.int32", Format::i32},
    {"torch.LongStorage", "torch.int64", Format::i64},
    {"torch.BoolStorage", "torch.bool", Format::boolean},
    {"", "torch.float8_e4m3fn", Format::e4m3},
    {"", "torch.float8_e5m2", Format::e5m2},
    {"", "torch.float8_e4m3fnuz", Format::e4m3fnuz},
    {"", "torch.float8_e5m2fnuz", Format::e5m2fnuz},
    {"", "torch.float8_e8m0fnu", Format::e8m0},
});

// PyTorch has a bf16 of its own, so its 16-bit integers are not taken as bare bits.
StoredType torch_type(const std::string& name) {
  for (const TorchType& type : torch_types) {
    if (name == type.dtype || (!name.empty() && name == type.storage)) {
      return {std::string(type.dtype), StoredType::Kind::format, info(type.format).bytes,
              type.format};
    }
  }
  if (name == "torch.float4_e2m1fn_x2") {
    return {name, StoredType::Kind::nibbles, 1};
  }
  return {name == "torch.ShortStorage" ? "torch.int16" : name};
}

// Where a tensor's elements lie in its storage. The offset and the strides count elements.
struct StridedView {
  std::int64_t offset = 0;
  Shape shape;
  Shape strides;

  bool fits(std::uint64_t elements) const {
    if (offset < 0 || strides.size() != shape.size()) {
      return false;
    }
    if (element_count(shape) == 0) {
      return true;
    }
    auto last = static_cast<std::uint64_t>(offset);
    for (std::size_t axis = 0; axis < shape.size() && last < elements; ++axis) {
      const auto steps = static_cast<std::uint64_t>(shape[axis] - 1);
      const auto stride = static_cast<std::uint64_t>(strides[axis]);
      last = steps == 0 || stride <= elements / steps ? last + steps * stride : elements;
    }
    return last < elements;
  }

  // The elements in row-major order. They are copied only if they do not lie so already.
  SharedBytes gather(const SharedBytes& storage, std::size_t width) const {
    const auto count = static_cast<std::size_t>(element_count(shape));
    if (count == 0 || strides == row_major_strides(shape)) {
      return storage.part(count == 0 ? 0 : offset * width, count * width);
    }
    std::vector<std::byte> bytes(count * width);
    Shape index(shape.size());
    std::int64_t source = offset;
    for (std::size_t element = 0; element < count; ++element) {
      std::memcpy(&bytes[element * width], &storage.view[source * width], width);
      for (std::size_t axis = shape.size(); axis-- > 0;) {
        if (++index[axis] < shape[axis]) {
          source += strides[axis];
          break;
        }
        source -= strides[axis] * (shape[axis] - 1);
        index[axis] = 0;
      }
    }
    return share(std::move(bytes));
  }
};

template <typename Number>
StoredTensor stored_number(Number number, Format format) {
  const auto bytes = std::as_bytes(std::span(&number, 1));
  return {.type = stored_type(format),
          .read = [held = share({bytes.begin(), bytes.end()})] { return SharedBytes(held); }};
}

class TorchArchive {
 public:
  TorchArchive(std::vector<ZipMember> members, const std::string& name) : result_{.name = name} {
    const ZipMember description = *std::ranges::find_if(members, is_pickle);
    const std::size_t folder = description.name.size() - pickle_suffix.size() + 1;
    for (ZipMember& member : members) {
      // Told not to compute checksums, torch.save writes zero for each.
      member.checksum = description.checksum == 0 ? std::nullopt : member.checksum;
      const std::string inner = member.name.substr(std::min(folder, member.name.size()));
      if (member.name.starts_with(description.name.substr(0, folder))) {
        members_.emplace(inner, std::move(member));
      }
    }
    if (description.size > max_pickle_bytes) {
      throw InputError("{}: its pickle has {} bytes; the limit is {} MiB. Save tensors, not arrays",
                       name, description.size, max_pickle_bytes >> 20);
    }
    const auto order = members_.find("byteorder");
    big_endian_ = order != members_.end() && as_text(order->second.start(3).view) == "big";
    pickle_ = read_pickle(as_text(members_.at("data.pkl").contents().view), name);
  }

  TensorFile read() {
    add(pickle_[pickle_.root], "", 0);
    if (result_.tensors.size() == 1 && result_.tensors.front().key.empty()) {
      result_.tensors.front().require_usable();
    }
    return std::move(result_);
  }

 private:
  using Kind = Pickled::Kind;

  std::string_view callee(const Pickled& object) const {
    const bool is_named = object.kind == Kind::call && pickle_[object.callee].kind == Kind::global;
    return is_named ? pickle_[object.callee].text : std::string_view();
  }

  // A dict inside a dict gives names such as "model.weight", and a list names such as "saved.0".
  void add(const Pickled& object, const std::string& key, int depth) {
    require_few_tensors(++visited_, result_.name);
    if (depth > max_nesting || key.size() > max_key_bytes) {
      throw InputError("{}: it nests deeper than {}, or has a name of more than {} bytes",
                       result_.name, max_nesting, max_key_bytes);
    }
    const std::string prefix = key.empty() ? "" : key + ".";
    const std::vector<PickledId>& items = object.items;
    if (object.kind == Kind::dict || callee(object) == "collections.OrderedDict" ||
        callee(object) == "collections.defaultdict") {
      for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
        const Pickled& name = pickle_[items[i]];
        const std::string part =
            name.kind == Kind::integer ? std::to_string(name.integer) : name.text;
        add(pickle_[items[i + 1]], prefix + part, depth + 1);
      }
    } else if (object.kind == Kind::list && !items.empty() &&
               (depth == 0 || pickle_[items.front()].kind == Kind::call)) {
      for (std::size_t i = 0; i < items.size(); ++i) {
        add(pickle_[items[i]], prefix + std::to_string(i), depth + 1);
      }
    } else {
      add_leaf(object, key);
    }
  }

  void add_leaf(const Pickled& object, const std::string& key) {
    const std::string origin = key.empty() ? result_.name : result_.name + ":" + key;
    StoredTensor tensor;
    try {
      tensor = leaf(object, origin);
    } catch (const InputError& error) {
      tensor.fault = fmt::format("{}: {}", origin, error.what());
    }
    tensor.key = key;
    tensor.origin = origin;
    const auto [place, is_new] = places_.try_emplace(key, result_.tensors.size());
    if (is_new) {
      result_.tensors.push_back(std::move(tensor));
    } else {
      result_.tensors[place->second].fault = origin + ": two values have this name";
    }
  }

  [[noreturn]] static void refuse(std::string_view what) {
    constexpr std::size_t longest_shown = 100;
    throw InputError(
        "it is a pickled {}, and no pickle is run here; save a dense tensor or a dict of them, "
        "such as a state_dict()",
        what.substr(0, longest_shown));
  }

  // A Python number serves as a tensor of one element, so that it can be a scalar input.
  StoredTensor leaf(const Pickled& object, const std::string& origin) const {
    switch (object.kind) {
      case Kind::boolean:
        return stored_number(object.integer != 0, Format::boolean);
      case Kind::integer:
        return stored_number(object.integer, Format::i64);
      case Kind::real:
        return stored_number(object.real, Format::f64);
      case Kind::call:
        return rebuilt(callee(object), pickle_[object.arguments], origin, 0);
      case Kind::none:
        refuse("None");
      case Kind::string:
        refuse("str");
      case Kind::list:
      case Kind::dict:
        refuse("list");
      case Kind::persistent:
        refuse("storage");
      case Kind::global:
      case Kind::other:
        break;
    }
    refuse(object.text);
  }

  const Pickled& item(const Pickled& list, std::size_t index, Kind kind) const {
    if (index >= list.items.size() || pickle_[list.items[index]].kind != kind) {
      throw InputError("damaged: its pickle does not describe a tensor as torch.save does");
    }
    return pickle_[list.items[index]];
  }

  Shape integers(const Pickled& list) const {
    Shape values;
    for (std::size_t i = 0; i < std::min(list.items.size(), max_rank + 1); ++i) {
      values.push_back(item(list, i, Kind::integer).integer);
    }
    return values;
  }

  // The tensor that one of PyTorch's own functions would make of these arguments.
  StoredTensor rebuilt(std::string_view function, const Pickled& arguments,
                       const std::string& origin, int wrappers) const {
    if (function == "torch._utils._rebuild_tensor_v2" ||
        function == "torch._utils._rebuild_tensor_v3") {
      return strided(arguments, function.ends_with("v3"), origin);
    }
    if (wrappers < max_nesting && function.starts_with("torch._utils._rebuild_parameter")) {
      const Pickled& data = item(arguments, 0, Kind::call);
      return rebuilt(callee(data), pickle_[data.arguments], origin, wrappers + 1);
    }
    if (wrappers < max_nesting && function == "torch._tensor._rebuild_from_type_v2") {
      // A plain tensor is saved so if it has attributes. A subclass may mean anything by its data.
      const std::string& type = item(arguments, 1, Kind::global).text;
      if (type != "torch.Tensor") {
        refuse(type);
      }
      return rebuilt(item(arguments, 0, Kind::global).text, item(arguments, 2, Kind::list), origin,
                     wrappers + 1);
    }
    refuse(function.empty() ? "object" : function);
  }

  // The arguments are the storage, the offset, the shape, the strides, requires_grad, the hooks,
  // the dtype if the storage has none, and lastly the flags of a lazy negation or conjugation.
  StoredTensor strided(const Pickled& arguments, bool has_dtype, const std::string& origin) const {
    const Pickled& storage = pickle_[item(arguments, 0, Kind::persistent).arguments];
    const StridedView view{item(arguments, 1, Kind::integer).integer,
                           integers(item(arguments, 2, Kind::list)),
                           integers(item(arguments, 3, Kind::list))};
    const Pickled& type =
        has_dtype ? item(arguments, 6, Kind::global) : item(storage, 1, Kind::global);
    StoredTensor tensor{.type = torch_type(type.text.substr(0, max_key_bytes)),
                        .shape = view.shape,
                        .big_endian = big_endian_};
    if (tensor.type.kind == StoredType::Kind::unsupported) {
      return tensor;
    }
    const std::size_t flags = has_dtype ? 7 : 6;
    if (arguments.items.size() > flags && !pickle_[arguments.items[flags]].items.empty()) {
      throw InputError("it is a lazily negated view; save its resolve_neg()");
    }
    const auto found =
        members_.find("data/" + item(storage, 2, Kind::string).text.substr(0, max_key_bytes));
    if (found == members_.end()) {
      throw InputError("damaged: the archive lacks its storage");
    }
    if (!view.fits(found->second.size / tensor.type.bytes)) {
      throw InputError("damaged: its elements lie outside its storage");
    }
    ZipMember member = found->second;
    member.origin = origin;
    tensor.read = [member, view, width = tensor.type.bytes] {
      return view.gather(member.contents(), width);
    };
    return tensor;
  }

  std::map<std::string, ZipMember> members_;  // The names leave out the archive's folder.
  Pickle pickle_;
  bool big_endian_ = false;
  std::size_t visited_ = 0;
  std::map<std::string, std::size_t> places_;  // Each key's place among the result's tensors.
  TensorFile result_;
};

}  // namespace

bool is_torch_archive(const std::vector<ZipMember>& members) {
  return std::ranges::any_of(members, is_pickle);
}

TensorFile read_torch(std::vector<ZipMember> members, const std::string& name) {
  return TorchArchive(std::move(members), name).read();
}

}  // namespace numoracle::readers
