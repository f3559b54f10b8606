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

// The keys and values of all layers. A page's part for a group of layers is [layer, KV head, tile], where a
// tile is laid out as Span describes. Slots are numbered over the whole pool.
class KvStore {
 public:
  // The layers that have a window form a group of their own, except in an EAGLE-3 head. An encoder's layers
  // are alike, and each overwrites the KV of the one before it.
  KvStore(const model::ModelSpec& spec, KvType type, int page_tokens, const Kernels& kernels);

  KvType type() const { return type_; }
  int page_tokens() const { return page_tokens_; }
  std::size_t tile_bytes(int layer) const { return kTileTokens * layers_[layer].pair_bytes; }
  std::size_t largest_tile_bytes() const { return kTileTokens * largest_pair_bytes_; }
  std::vector<backend::LayerGroup> groups() const;

  void reserve_pages(int count);
  void commit(std::int64_t slot);  // A slot needs this before `write`.
  void discard_window(backend::PageId page);
  void discard_except(const std::vector<bool>& kept_pages) {
    for (Group& group : groups_) group.memory.discard_except(kept_pages, group.page_stride);
  }

  std::int64_t slot(backend::PageTable table, int index) const {
    return std::int64_t{table[index / page_tokens_]} * page_tokens_ + index % page_tokens_;
  }

  // The tile that holds `slot`, in its row slot % kTileTokens.
  std::byte* tile(std::int64_t slot, int layer, int head) const {
    return tile(static_cast<backend::PageId>(slot / page_tokens_), static_cast<int>(slot % page_tokens_),
                layer, head);
  }

  std::byte* tile(backend::PageId page, int slot_in_page, int layer, int head) const {
    const Layer& own = layers_[layer];
    const Group& group = groups_[own.group];
    return group.memory.data() + page * group.page_stride + own.offset +
           (head * page_tokens_ + slot_in_page / kTileTokens * kTileTokens) * own.pair_bytes;
  }

  // With q8, this applies a Hadamard transform to `vector` in place.
  void quantise_like_key(float* vector, int head_size, QuantisedVector* out) const;

  // It may overwrite `key`. Returns false if a number is NaN, or too large to be stored.
  bool write(std::int64_t slot, int layer, int head, float* key, const float* value);
  void copy_row(int layer, const std::byte* from_tile, int from_row, std::byte* to_tile, int to_row) const;

  void copy_slots(std::span<const backend::SlotCopy> copies);

  // An exported slot is [layer, KV head, pair]. A pair is a key, a value, and if quantised their two scales.
  std::size_t slot_bytes() const { return (groups_[0].page_bytes + groups_[1].page_bytes) / page_tokens_; }
  void export_slot(std::int64_t slot, std::byte* out) const;
  void import_slot(std::int64_t slot, const std::byte* in);

  // These are for a slot that a float16 store exported.
  std::size_t f16_slot_bytes() const;
  void convert_f16_slot(const std::byte* in, std::byte* out) const;

 private:
  // The bytes of an element of a key, of one of a value, and of a scale.
  struct Widths {
    std::size_t key, value, scale;
  };

  struct Group {
    int layers = 0;
    int window = 0;
    std::size_t page_bytes = 0;
    std::size_t page_stride = 0;
    base::LazyMemory memory;
  };

  struct Layer {
    int group;
    std::size_t offset;  // In bytes, within its group's part of a page.
    int heads, head_size;
    std::size_t pair_bytes;
  };

  void make_pair(float* key, const float* value, int head_size, std::byte* pair) const;
  void make_quantised_pair(float* key, const float* value, int head_size, std::byte* pair) const;

  template <class Copy>
  void for_each_piece(int head_size, int row, const Copy& copy) const;

  // These copy a pair out of a tile's row, and into it.
  void gather(int layer, const std::byte* tile, int row, std::byte* pair) const;
  void scatter(int layer, const std::byte* pair, std::byte* tile, int row) const;

  const Kernels& kernels_;
  KvType type_;
  int page_tokens_;
  Widths widths_;
  std::size_t largest_pair_bytes_ = 0;
  std::array<Group, 2> groups_;  // The second has the window.
  std::vector<Layer> layers_;
  std::vector<std::byte> in_transit_;  // One KV head's pairs of the slots that are being copied.
};

}  // namespace octavo::cpu
