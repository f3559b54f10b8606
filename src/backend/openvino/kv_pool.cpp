#include "backend/openvino/kv_pool.h"

#include <algorithm>
#include <cstring>

#include "base/half.h"
#include "base/magnitude.h"

namespace octavo::openvino {
namespace {

constexpr float kLargestHalf = 65504;

// Every graph multiplies the masked slots of other sequences by zero, so none may be infinite or NaN.
float finite(float value) { return std::max(-kLargestHalf, std::min(kLargestHalf, value)); }

}  // namespace

void KvPool::reserve(int places) {
  // An NPU's driver can use page-aligned memory without a copy.
  tensor_bytes_ = base::LazyMemory::in_whole_pages(place_bytes() * places);
  // A token touches every tensor, so huge pages would commit far more than a short prompt needs.
  memory_ = base::LazyMemory(tensor_bytes_ * 2 * layers_, base::LazyMemory::Pages::small);
}

std::size_t KvPool::committed_bytes(int places) const {
  std::size_t bytes = 0;
  for (int tensor = 0; tensor < 2 * layers_; ++tensor)
    bytes += memory_.committed_bytes(tensor * tensor_bytes_, place_bytes() * places);
  return bytes;
}

std::byte* KvPool::vector(int layer, Half half, int head, std::int64_t slot) const {
  const std::int64_t block = slot / layout_.page_tokens * layout_.heads + head;
  return tensor(layer, half) +
         (block * layout_.page_tokens + slot % layout_.page_tokens) * layout_.vector_bytes();
}

template <class Visit>
void KvPool::for_each_plane(const Visit& visit) const {
  for (int layer = 0; layer < layers_; ++layer) {
    for (int head = 0; head < layout_.heads; ++head) {
      for (const Half half : {keys, values})
        visit([&](std::int64_t slot) { return vector(layer, half, head, slot); });
    }
  }
}

bool KvPool::write(int layer, Half half, std::int64_t slot, const float* from, std::size_t head_stride) {
  const std::size_t size = layout_.head_size;
  bool fits = true;
  for (int head = 0; head < layout_.heads; ++head, from += head_stride) {
    std::byte* to = vector(layer, half, head, slot);
    fits = fits && base::all_within({from, size}, kLargestHalf);
    if (layout_.type == KvType::f16) {
      std::transform(from, from + size, reinterpret_cast<std::uint16_t*>(to),
                     [](float value) { return base::float_to_half(finite(value)); });
    } else {
      std::transform(from, from + size, reinterpret_cast<float*>(to), finite);
    }
  }
  return fits;
}

void KvPool::copy_slots(std::span<const cache::SlotCopy> copies) {
  const std::size_t size = layout_.vector_bytes();
  in_transit_.resize(std::max(in_transit_.size(), copies.size() * size));
  for_each_plane([&](const auto& locate) {
    for (std::size_t i = 0; i < copies.size(); ++i)
      std::memcpy(&in_transit_[i * size], locate(copies[i].from), size);
    for (std::size_t i = 0; i < copies.size(); ++i)
      std::memcpy(locate(copies[i].to), &in_transit_[i * size], size);
  });
}

void KvPool::copy_place(int from, int to, int rows) {
  const std::int64_t page = layout_.page_tokens;
  for_each_plane([&](const auto& locate) {
    std::memcpy(locate(to * page), locate(from * page), rows * layout_.vector_bytes());
  });
}

void KvPool::swap_places(int first, int second, int rows) {
  const std::int64_t page = layout_.page_tokens;
  for_each_plane([&](const auto& locate) {
    std::byte* one = locate(first * page);
    std::swap_ranges(one, one + rows * layout_.vector_bytes(), locate(second * page));
  });
}

void KvPool::export_slot(std::int64_t slot, std::byte* out) const {
  for_each_plane([&](const auto& locate) { out = std::copy_n(locate(slot), layout_.vector_bytes(), out); });
}

void KvPool::import_slot(std::int64_t slot, const std::byte* in) {
  for_each_plane([&](const auto& locate) {
    std::memcpy(locate(slot), in, layout_.vector_bytes());
    in += layout_.vector_bytes();
  });
}

}  // namespace octavo::openvino
