#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backend/openvino/settings.h"
#include "base/os/memory.h"
#include "cache/slots.h"

namespace octavo::openvino {

struct KvLayout {
  bool operator==(const KvLayout&) const = default;
  std::size_t vector_bytes() const { return head_size * (type == KvType::f16 ? 2UL : 4UL); }
  const char* type_name() const { return type == KvType::f16 ? "f16" : "f32"; }

  int heads = 0;
  int page_tokens = 0;
  int head_size = 0;
  KvType type = KvType::f16;
};

// Keys and values as the graphs read them: for each layer, K and V as [places, heads, page_tokens,
// head_size]. A graph reads the first places without a copy. A slot here is place * page_tokens + row.
class KvPool {
 public:
  enum Half { keys, values };

  KvPool(const KvLayout& layout, int layers) : layout_(layout), layers_(layers) {}

  const KvLayout& layout() const { return layout_; }
  std::size_t slot_bytes() const { return 2 * layout_.vector_bytes() * layout_.heads * layers_; }
  std::size_t committed_bytes(int places) const;  // Within the first `places` places.

  void reserve(int places);
  std::byte* tensor(int layer, Half half) const {
    return memory_.data() + (2 * layer + half) * tensor_bytes_;
  }

  // KV head h's vector starts at from[h * head_stride]. Returns false if a number had to be clamped.
  bool write(int layer, Half half, std::int64_t slot, const float* from, std::size_t head_stride);

  // Reads every source before it writes any destination.
  void copy_slots(std::span<const cache::SlotCopy> copies);

  // These act on the first `rows` rows of each place.
  void copy_place(int from, int to, int rows);
  void swap_places(int first, int second, int rows);

  // These transfer slot_bytes(), in the same form as the CPU backend: [layers, heads, 2, head_size].
  void export_slot(std::int64_t slot, std::byte* out) const;
  void import_slot(std::int64_t slot, const std::byte* in);

 private:
  std::size_t place_bytes() const { return layout_.vector_bytes() * layout_.page_tokens * layout_.heads; }
  std::byte* vector(int layer, Half half, int head, std::int64_t slot) const;

  // Calls visit(locate) in the order of export, where locate(slot) is the address of that slot's vector.
  template <class Visit>
  void for_each_plane(const Visit& visit) const;

  KvLayout layout_;
  int layers_;
  std::size_t tensor_bytes_ = 0;
  base::LazyMemory memory_;
  std::vector<std::byte> in_transit_;
};

}  // namespace octavo::openvino
