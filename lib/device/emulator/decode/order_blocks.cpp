#include <algorithm>
#include <ranges>
#include <set>

#include "device/emulator/decode/passes.hpp"
#include "device/emulator/lanes.hpp"

namespace numoracle::device::emulator {
namespace {

using BlockExit = BasicBlock::Exit;
using Blocks = std::vector<BasicBlock>;

constexpr u32 unreached = UINT32_MAX;

std::vector<u32> successors(const BasicBlock& block) {
  if (block.exit == BlockExit::finish || block.exit == BlockExit::unsupported) {
    return {};
  }
  if (block.exit == BlockExit::branch) {
    return {block.next, block.taken};
  }
  return {block.next};
}

// Points each edge past empty blocks that only jump. A cycle holds a statement, so this ends.
void skip_empty_blocks(Blocks& blocks) {
  const auto destination = [&](u32 block) {
    while (blocks[block].exit == BlockExit::jump && blocks[block].statements == 0 &&
           blocks[block].body.empty()) {
      block = blocks[block].next;
    }
    return block;
  };
  for (auto& block : std::views::reverse(blocks)) {
    if (block.exit == BlockExit::jump || block.exit == BlockExit::branch) {
      block.next = destination(block.next);
      block.taken = block.exit == BlockExit::branch ? destination(block.taken) : 0;
    }
  }
}

std::vector<u32> reverse_postorder(const Blocks& blocks) {
  std::vector<u32> order;
  std::vector<bool> seen(blocks.size());
  std::vector<std::pair<u32, std::vector<u32>>> stack{{0, successors(blocks[0])}};
  seen[0] = true;
  while (!stack.empty()) {
    auto& [block, unvisited] = stack.back();
    if (unvisited.empty()) {
      order.push_back(block);
      stack.pop_back();
      continue;
    }
    const u32 next = unvisited.back();
    unvisited.pop_back();
    if (!seen[next]) {
      seen[next] = true;
      stack.emplace_back(next, successors(blocks[next]));
    }
  }
  std::reverse(order.begin(), order.end());
  return order;
}

void rearrange(Blocks& blocks, const std::vector<u32>& order) {
  std::vector<u32> position(blocks.size(), unreached);
  Blocks arranged;
  arranged.reserve(order.size());
  for (const u32 block : order) {
    position[block] = arranged.size();
    arranged.push_back(std::move(blocks[block]));
  }
  for (BasicBlock& block : arranged) {
    block.next = successors(block).empty() ? 0 : position[block.next];
    block.taken = position[block.taken];
  }
  blocks = std::move(arranged);
}

// In reverse postorder, an edge that does not lead forward closes a loop. The loop's body is
// what reaches that edge without passing the header.
void find_loop_depths(Blocks& blocks) {
  std::vector<std::vector<u32>> predecessors(blocks.size());
  for (u32 block = 0; block < blocks.size(); ++block) {
    for (const u32 next : successors(blocks[block])) {
      predecessors[next].push_back(block);
    }
  }
  std::vector<u32> last_header(blocks.size(), unreached);
  for (u32 header = 0; header < blocks.size(); ++header) {
    std::vector<u32> pending = predecessors[header];
    while (!pending.empty()) {
      const u32 block = pending.back();
      pending.pop_back();
      if (block >= header && last_header[block] != header) {
        last_header[block] = header;
        ++blocks[block].loop_depth;
        pending.insert(pending.end(), predecessors[block].begin(), predecessors[block].end());
      }
    }
  }
}

// Finds a topological order of the forward edges that stays within a loop for as long as it can.
std::vector<u32> loops_first(const Blocks& blocks) {
  std::vector<u32> unplaced_predecessors(blocks.size());
  for (u32 block = 0; block < blocks.size(); ++block) {
    for (const u32 next : successors(blocks[block])) {
      unplaced_predecessors[next] += next > block ? 1 : 0;
    }
  }
  std::vector<u32> order;
  std::set<std::pair<int, u32>> ready{{0, 0}};
  while (!ready.empty()) {
    const u32 block = ready.extract(ready.begin()).value().second;
    order.push_back(block);
    for (const u32 next : successors(blocks[block])) {
      if (next > block && --unplaced_predecessors[next] == 0) {
        ready.emplace(-blocks[next].loop_depth, next);
      }
    }
  }
  return order;
}

}  // namespace

void order_blocks(Kernel& kernel) {
  skip_empty_blocks(kernel.blocks);
  rearrange(kernel.blocks, reverse_postorder(kernel.blocks));
  find_loop_depths(kernel.blocks);
  rearrange(kernel.blocks, loops_first(kernel.blocks));
}

}  // namespace numoracle::device::emulator
