#include "backend/openvino/kv_pool.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/half.h"

namespace octavo::openvino {
namespace {

// Every graph multiplies the masked slots of other sequences by zero, so none may be infinite or NaN. These
// return false for the largest float16 too, because that is what a graph's own clamp leaves.
bool copy_halves(const std::uint16_t* from, std::size_t count, std::uint16_t* to) {
  constexpr std::uint16_t kLargest = 0x7bff, kMagnitude = 0x7fff;
  std::uint16_t largest = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const std::uint16_t magnitude = from[i] & kMagnitude;
    largest = std::max(largest, magnitude);
    to[i] = (from[i] & ~kMagnitude) | std::min(magnitude, kLargest);
  }
  return largest < kLargest;
}

bool copy_finite(const std::byte* from, KvType from_type, std::size_t count, std::byte* to, KvType to_type) {
  const auto* halves = reinterpret_cast<const std::uint16_t*>(from);
  if (from_type == KvType::f16 && to_type == KvType::f16)
    return copy_halves(halves, count, reinterpret_cast<std::uint16_t*>(to));
  bool fits = true;
  for (std::size_t i = 0; i < count; ++i) {
    const float value =
        from_type == KvType::f16 ? base::half_to_float(halves[i]) : reinterpret_cast<const float*>(from)[i];
    const float finite = std::max(-base::kLargestHalf, std::min(base::kLargestHalf, value));
    fits = fits && std::abs(value) < base::kLargestHalf;
    if (to_type == KvType::f16) {
      reinterpret_cast<std::uint16_t*>(to)[i] = base::float_to_half(finite);
    } else {
      reinterpret_cast<float*>(to)[i] = finite;
    }
  }
  return fits;
}

}  // namespace

KvPool::KvPool(const KvLayout& layout, const model::ModelSpec& spec, KvGroup group, AllocateBlock allocate)
    : layout_(layout), allocate_(std::move(allocate)) {
  std::size_t exported_bytes = 0;
  for (int index = 0; index < spec.layer_count(); ++index) {
    if (!spec.layers[index].has_attention() || spec.attention(index).kv_source) continue;
    const model::Attention& attention = spec.attention(index);
    const Layer layer{index, attention.kv_heads, attention.head_size, exported_bytes};
    const std::size_t bytes = 2 * layout.element_bytes() * attention.kv_size();
    exported_bytes += bytes;
    if (kv_group(spec, index) != group) continue;
    slot_bytes_ += bytes;
    for (const KvHalf half : kKvHalves) {
      const int token_elements = layout.is_transposed(half) ? 1 : layer.head_size;
      planes_.push_back(
          {layer, half, attention.kv_size() / token_elements, static_cast<std::size_t>(token_elements)});
    }
  }
}

void KvPool::grow(int places, int capacity) {
  if (!block_ends_.empty() && places <= block_ends_.back()) return;
  const std::vector<int> ends = layout_.block_ends(places, capacity);
  for (int block = static_cast<int>(block_ends_.size()); block < std::ssize(ends); ++block) {
    const std::int64_t tokens =
        std::int64_t{ends[block] - (block > 0 ? ends[block - 1] : 0)} * layout_.page_tokens;
    for (Plane& plane : planes_) {
      const model::Attention heads{.kv_heads = plane.layer.heads, .head_size = plane.layer.head_size};
      plane.blocks.resize(block + 1);
      plane.blocks[block] = allocate_(
          {plane.layer.index, plane.half, block, layout_.type, layout_.shape(heads, plane.half, tokens)});
    }
    block_ends_.push_back(ends[block]);
  }
}

KvPool::Address KvPool::address_of(std::int64_t slot) const {
  const auto end = std::ranges::upper_bound(block_ends_, slot / layout_.page_tokens);
  const std::size_t page = layout_.page_tokens,
                    first = end == block_ends_.begin() ? 0 : *std::prev(end) * page;
  return {static_cast<int>(end - block_ends_.begin()), slot - first, *end * page - first};
}

std::byte* KvPool::locate(const Plane& plane, const Address& address, int line) const {
  return plane.blocks[address.block] +
         (line * address.block_tokens + address.token) * plane.token_elements * layout_.element_bytes();
}

bool KvPool::write(std::int64_t slot, const Source& source, int first_row, int count) {
  const Address address = address_of(slot);
  bool fits = true;
  for (const Plane& plane : planes_) {
    const NewRows rows = source(plane.layer.index, plane.half);
    const std::size_t token_bytes = plane.token_elements * (rows.type == KvType::f16 ? 2 : 4);
    for (int line = 0; line < plane.lines; ++line) {
      const std::byte* from =
          rows.data + (static_cast<std::size_t>(line) * rows.count + first_row) * token_bytes;
      fits = copy_finite(from, rows.type, count * plane.token_elements, locate(plane, address, line),
                         layout_.type) &&
             fits;
    }
  }
  return fits;
}

template <class Visit>
void KvPool::for_each_piece(std::int64_t slot, const Visit& visit) const {
  const Address address = address_of(slot);
  for (const Plane& plane : planes_) {
    const std::size_t bytes = plane.token_elements * layout_.element_bytes(),
                      vector = plane.layer.head_size * layout_.element_bytes();
    for (int head = 0, line = 0; head < plane.layer.heads; ++head) {
      const std::size_t first = plane.layer.exported_at + (2 * head + static_cast<int>(plane.half)) * vector;
      for (std::size_t at = first; at < first + vector; at += bytes)
        visit(locate(plane, address, line++), at, bytes);
    }
  }
}

template <class Visit>
void KvPool::for_each_line(int first_place, int second_place, int rows, const Visit& visit) const {
  const Address first = address_of(std::int64_t{first_place} * layout_.page_tokens),
                second = address_of(std::int64_t{second_place} * layout_.page_tokens);
  for (const Plane& plane : planes_) {
    for (int line = 0; line < plane.lines; ++line)
      visit(locate(plane, first, line), locate(plane, second, line),
            rows * plane.token_elements * layout_.element_bytes());
  }
}

// One plane at a time, so that a reorder of a long sequence needs little memory.
void KvPool::copy_slots(std::span<const cache::SlotCopy> copies) {
  for (const Plane& plane : planes_) {
    const std::size_t bytes = plane.token_elements * layout_.element_bytes();
    in_transit_.resize(std::max(in_transit_.size(), copies.size() * plane.lines * bytes));
    for (const bool is_reading : {true, false}) {
      std::byte* held = in_transit_.data();
      for (const auto& [from, to] : copies) {
        const Address address = address_of(is_reading ? from : to);
        for (int line = 0; line < plane.lines; ++line, held += bytes) {
          std::byte* stored = locate(plane, address, line);
          std::memcpy(is_reading ? held : stored, is_reading ? stored : held, bytes);
        }
      }
    }
  }
}

void KvPool::copy_place(int from, int to, int rows) {
  for_each_line(from, to, rows, [](const std::byte* source, std::byte* target, std::size_t bytes) {
    std::memcpy(target, source, bytes);
  });
}

void KvPool::swap_places(int first, int second, int rows) {
  for_each_line(first, second, rows, [](std::byte* one, std::byte* other, std::size_t bytes) {
    std::swap_ranges(one, one + bytes, other);
  });
}

void KvPool::export_slot(std::int64_t slot, std::byte* out) const {
  for_each_piece(slot, [&](const std::byte* piece, std::size_t at, std::size_t bytes) {
    std::memcpy(out + at, piece, bytes);
  });
}

void KvPool::import_slot(std::int64_t slot, const std::byte* in) {
  for_each_piece(
      slot, [&](std::byte* piece, std::size_t at, std::size_t bytes) { std::memcpy(piece, in + at, bytes); });
}

}  // namespace octavo::openvino
