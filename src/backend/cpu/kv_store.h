#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backend/backend.h"
#include "backend/cpu/kernels/kernels.h"
#include "base/memory.h"
#include "model/spec.h"

namespace octavo::cpu {

// The keys and values of all layers. A page is [layer, KV head, tile], and a tile is as Span describes it.
// Slots are counted over the whole pool.
class KvStore {
 public:
  KvStore(const model::ModelSpec& spec, KvType type, int page_tokens, const Kernels& kernels);

  KvType type() const { return type_; }
  int page_tokens() const { return page_tokens_; }
  std::size_t tile_bytes() const { return 2 * kTileTokens * head_size_ * element_bytes_; }
  std::size_t page_bytes() const { return tile_bytes() * (page_tokens_ / kTileTokens) * layers_ * heads_; }

  void reserve_pages(int count) { memory_ = base::LazyMemory(count * page_bytes()); }

  std::int64_t slot(backend::PageTable table, int index) const {
    return std::int64_t{table[index / page_tokens_]} * page_tokens_ + index % page_tokens_;
  }

  // The tile that holds `slot`, in its row slot % kTileTokens.
  std::byte* tile(std::int64_t slot, int layer, int head) const;

  void write(std::int64_t slot, int layer, int head, const float* key, const float* value);
  void copy_row(const std::byte* from_tile, int from_row, std::byte* to_tile, int to_row) const;

  void copy_slots(std::span<const backend::SlotCopy> copies);

  // A slot outside the pool is [layer, KV head, key then value].
  std::size_t slot_bytes() const { return page_bytes() / page_tokens_; }
  void export_slot(std::int64_t slot, std::byte* out) const;
  void import_slot(std::int64_t slot, const std::byte* in);

 private:
  // `pair` is a key and then a value, in the store's type.
  void gather(const std::byte* tile, int row, std::byte* pair) const;
  void scatter(const std::byte* pair, std::byte* tile, int row) const;

  const Kernels& kernels_;
  KvType type_;
  int layers_, heads_, head_size_, page_tokens_;
  std::size_t element_bytes_;
  base::LazyMemory memory_;
  std::vector<std::byte> in_transit_;  // one head's part of the slots that are being copied
};

}  // namespace octavo::cpu
