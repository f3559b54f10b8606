#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "backend/openvino/kv_layout.h"
#include "cache/slots.h"

namespace octavo::openvino {

struct KvBlock {
  int layer;
  KvHalf half;
  int index;
  KvType type;
  std::vector<std::int64_t> shape;
};

// Returns zeroed memory, which must outlive the pool. Asking twice for a block gives the same one.
using AllocateBlock = std::function<std::byte*(const KvBlock&)>;

// The keys or the values that a graph gives out for one layer.
struct NewRows {
  const std::byte* data;
  KvType type;
  int count;
};

// The keys and values of one group of layers, as the graphs read them. A slot here is place * page_tokens +
// row.
class KvPool {
 public:
  KvPool(const KvLayout& layout, const model::ModelSpec& spec, KvGroup group, AllocateBlock allocate);

  const KvLayout& layout() const { return layout_; }
  int layer_count() const { return static_cast<int>(planes_.size() / kKvHalves.size()); }
  std::size_t slot_bytes() const { return slot_bytes_; }

  // Adds the blocks that the first `places` lack.
  void grow(int places, int capacity);

  // Stores `count` of the rows that source(layer, half) gives, from `first_row` on, within one page. Returns
  // false if a number was NaN or had to be clamped.
  using Source = std::function<NewRows(int layer, KvHalf half)>;
  bool write(std::int64_t slot, const Source& source, int first_row, int count);

  // Reads every source before it writes any destination.
  void copy_slots(std::span<const cache::SlotCopy> copies);

  // These act on the first `rows` rows of each place.
  void copy_place(int from, int to, int rows);
  void swap_places(int first, int second, int rows);

  // These transfer this group's part of a slot in the CPU backend's form: [all layers, KV heads, 2, head
  // size].
  void export_slot(std::int64_t slot, std::byte* out) const;
  void import_slot(std::int64_t slot, const std::byte* in);

 private:
  struct Layer {
    int index, heads, head_size;
    std::size_t exported_at;
  };

  // One layer's keys or its values.
  struct Plane {
    Layer layer;
    KvHalf half;
    int lines;  // A block is this many lines, in each of which the tokens follow one another.
    std::size_t token_elements;
    std::vector<std::byte*> blocks;
  };

  // Where a slot lies in each plane.
  struct Address {
    int block;
    std::size_t token, block_tokens;
  };

  Address address_of(std::int64_t slot) const;
  std::byte* locate(const Plane& plane, const Address& address, int line) const;

  // Calls visit(in the pool, offset in an exported slot, bytes).
  template <class Visit>
  void for_each_piece(std::int64_t slot, const Visit& visit) const;
  // Calls visit(first, second, bytes).
  template <class Visit>
  void for_each_line(int first_place, int second_place, int rows, const Visit& visit) const;

  KvLayout layout_;
  AllocateBlock allocate_;
  std::vector<Plane> planes_;
  std::size_t slot_bytes_ = 0;
  std::vector<int> block_ends_;
  std::vector<std::byte> in_transit_;
};

}  // namespace octavo::openvino
