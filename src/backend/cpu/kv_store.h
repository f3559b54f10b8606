#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backend/backend.h"
#include "backend/cpu/kernels/kernels.h"
#include "base/os/memory.h"
#include "model/spec.h"

namespace octavo::cpu {

// The keys and values of all layers. A page's part for a group of layers is [layer, KV head, tile], and a
// tile is as Span describes it. Slots are counted over the whole pool.
class KvStore {
 public:
  // With `splits`, the layers that have a window are a group of their own.
  KvStore(const model::ModelSpec& spec, KvType type, int page_tokens, bool splits, const Kernels& kernels);

  KvType type() const { return type_; }
  int page_tokens() const { return page_tokens_; }
  std::size_t tile_bytes() const { return kTileTokens * pair_bytes_; }
  std::vector<backend::LayerGroup> groups() const;

  void reserve_pages(int count);
  void discard_window(backend::PageId page);

  std::int64_t slot(backend::PageTable table, int index) const {
    return std::int64_t{table[index / page_tokens_]} * page_tokens_ + index % page_tokens_;
  }

  // The tile that holds `slot`, in its row slot % kTileTokens.
  std::byte* tile(std::int64_t slot, int layer, int head) const;

  // For q8 it turns the key in place, as the queries must be turned.
  void write(std::int64_t slot, int layer, int head, float* key, const float* value);
  void copy_row(const std::byte* from_tile, int from_row, std::byte* to_tile, int to_row) const;

  void copy_slots(std::span<const backend::SlotCopy> copies);

  // A slot outside the pool is [layer, KV head, key then value]. In q8 their two scales follow them.
  std::size_t slot_bytes() const { return pair_bytes_ * heads_ * places_.size(); }
  void export_slot(std::int64_t slot, std::byte* out) const;
  void import_slot(std::int64_t slot, const std::byte* in);

 private:
  struct Group {
    int layers = 0;
    int window = 0;
    std::size_t page_stride = 0;
    base::LazyMemory memory;
  };

  struct Place {
    int group, index;
  };

  std::size_t part_bytes(const Group& group) const {
    return pair_bytes_ * page_tokens_ * heads_ * group.layers;
  }
  void quantise(float* key, const float* value, std::byte* pair) const;

  template <class Copy>
  void for_each_run(int row, const Copy& copy) const;

  // `pair` is a key and then a value, in the store's type.
  void gather(const std::byte* tile, int row, std::byte* pair) const;
  void scatter(const std::byte* pair, std::byte* tile, int row) const;

  const Kernels& kernels_;
  KvType type_;
  int layers_, heads_, head_size_, page_tokens_;
  std::size_t element_bytes_, pair_bytes_;
  std::array<Group, 2> groups_;        // the second has the window
  std::vector<Place> places_;          // by layer
  std::vector<std::byte> in_transit_;  // one head's part of the slots that are being copied
};

}  // namespace octavo::cpu
