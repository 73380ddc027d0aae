// The registers that tell a thread where it is. Every block is a cluster of its own.
#include "device/emulator/decode/decoder.hpp"
#include "device/emulator/instructions/lanewise.hpp"
#include "device/emulator/machine/limits.hpp"

namespace numoracle::device::emulator {
namespace {

using Kind = Preset::Kind;

struct Special {
  std::string_view name;
  Kind kind;
  u32 value = 0;
};

constexpr Special vectors[] = {
    {"%tid", Kind::thread_index},          {"%ntid", Kind::block_size},
    {"%ctaid", Kind::block_index},         {"%nctaid", Kind::grid_size},
    {"%clusterid", Kind::block_index},     {"%nclusterid", Kind::grid_size},
    {"%cluster_ctaid", Kind::constant, 0}, {"%cluster_nctaid", Kind::constant, 1},
};

constexpr Special scalars[] = {
    {"%laneid", Kind::lane},
    {"%warpid", Kind::warp},
    {"%lanemask_lt", Kind::lanes_below},
    {"%lanemask_eq", Kind::lane_bit},
    {"%dynamic_smem_size", Kind::dynamic_shared_bytes},
    {"%nwarpid", Kind::constant, 64},
    {"%smid", Kind::constant, 0},
    {"%nsmid", Kind::constant, multiprocessors},
    {"%gridid", Kind::constant, 0},
    {"%cluster_ctarank", Kind::constant, 0},
    {"%cluster_nctarank", Kind::constant, 1},
    {"%is_explicit_cluster", Kind::constant, 0},
};

void read_clock(const Instruction& instruction, Context& context) {
  context.output(instruction, 0).fill(context.clock);
  context.output(instruction, 1).fill(context.clock >> 32);
}

std::optional<Slot> narrow_register(std::string_view name, Builder& builder) {
  for (const Special& special : vectors) {
    const u32 axis = name.back() - 'x';
    if (axis < 3 && name.ends_with(std::string{'.', name.back()}) &&
        name.substr(0, name.size() - 2) == special.name) {
      return builder.preset(special.kind, special.kind == Kind::constant ? special.value : axis);
    }
  }
  for (const Special& special : scalars) {
    if (name == special.name) {
      return builder.preset(special.kind, special.value);
    }
  }
  if (name == "%lanemask_le" || name == "%lanemask_gt" || name == "%lanemask_ge") {
    Slot mask = builder.preset(Kind::lanes_below);
    if (name != "%lanemask_ge") {
      mask = builder.apply(bit_xor, {mask, builder.preset(Kind::lane_bit)});
    }
    return builder.apply(bit_xor, {mask, builder.constant(truth(name != "%lanemask_le"))});
  }
  // Cooperative groups keep the scratch space of tiles larger than a warp there.
  if (name == "%reserved_smem_offset_1") {
    builder.kernel().uses_reserved_shared = true;
    return builder.constant(0);
  }
  return std::nullopt;
}

}  // namespace

std::optional<Slot> special_register(std::string_view name, Builder& builder) {
  if (name == "%clock" || name == "%clock64" || name == "%globaltimer") {
    const Slots halves = builder.emit({.run = read_clock}, 2, {});
    return Slot{halves[0].low, halves[1].low};
  }
  if (const std::optional<Slot> value = narrow_register(name, builder)) {
    return Slot{value->low, builder.constant(0).low};
  }
  return std::nullopt;
}

}  // namespace numoracle::device::emulator
