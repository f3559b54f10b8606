#include "backend/cpu/kv_store.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace octavo::cpu {
namespace {

using HeadPair = std::array<std::byte, 2 * kMaxHeadSize * sizeof(float)>;

// Strides are in elements.
template <std::size_t kBytes>
void copy_strided(const std::byte* from, int from_stride, std::byte* to, int to_stride, int count) {
  for (int i = 0; i < count; ++i)
    std::memcpy(to + i * to_stride * kBytes, from + i * from_stride * kBytes, kBytes);
}

int row_in_tile(std::int64_t slot) { return static_cast<int>(slot % kTileTokens); }

}  // namespace

KvStore::KvStore(const model::ModelSpec& spec, KvType type, int page_tokens, const Kernels& kernels)
    : kernels_(kernels),
      type_(type),
      layers_(spec.layers),
      heads_(spec.kv_heads),
      head_size_(spec.head_size),
      page_tokens_(page_tokens),
      element_bytes_(type == KvType::f16 ? 2 : 4),
      in_transit_(tile_bytes() / kTileTokens * std::max(page_tokens, 64)) {}

std::byte* KvStore::tile(std::int64_t slot, int layer, int head) const {
  const std::size_t index =
      (layer * heads_ + head) * (page_tokens_ / kTileTokens) + slot % page_tokens_ / kTileTokens;
  return memory_.data() + slot / page_tokens_ * page_bytes() + index * tile_bytes();
}

void KvStore::gather(const std::byte* tile, int row, std::byte* pair) const {
  const std::size_t head_bytes = head_size_ * element_bytes_;
  (type_ == KvType::f16 ? copy_strided<2> : copy_strided<4>)(tile + row * element_bytes_, kTileTokens, pair,
                                                             1, head_size_);
  std::memcpy(pair + head_bytes, tile + (kTileTokens + row) * head_bytes, head_bytes);
}

void KvStore::scatter(const std::byte* pair, std::byte* tile, int row) const {
  const std::size_t head_bytes = head_size_ * element_bytes_;
  (type_ == KvType::f16 ? copy_strided<2> : copy_strided<4>)(pair, 1, tile + row * element_bytes_,
                                                             kTileTokens, head_size_);
  std::memcpy(tile + (kTileTokens + row) * head_bytes, pair + head_bytes, head_bytes);
}

void KvStore::write(std::int64_t slot, int layer, int head, const float* key, const float* value) {
  alignas(64) HeadPair pair;
  std::byte* out = pair.data();
  for (const float* in : {key, value}) {
    if (type_ == KvType::f16) {
      kernels_.to_half(in, head_size_, reinterpret_cast<std::uint16_t*>(out));
    } else {
      std::memcpy(out, in, head_size_ * sizeof(float));
    }
    out += head_size_ * element_bytes_;
  }
  scatter(pair.data(), tile(slot, layer, head), row_in_tile(slot));
}

void KvStore::copy_row(const std::byte* from_tile, int from_row, std::byte* to_tile, int to_row) const {
  HeadPair pair;
  gather(from_tile, from_row, pair.data());
  scatter(pair.data(), to_tile, to_row);
}

void KvStore::copy_slots(std::span<const backend::SlotCopy> copies) {
  const std::size_t pair_bytes = tile_bytes() / kTileTokens;
  in_transit_.resize(std::max(in_transit_.size(), copies.size() * pair_bytes));
  for (int layer = 0; layer < layers_; ++layer) {
    for (int head = 0; head < heads_; ++head) {
      for (std::size_t i = 0; i < copies.size(); ++i) {
        gather(tile(copies[i].from, layer, head), row_in_tile(copies[i].from), &in_transit_[i * pair_bytes]);
      }
      for (std::size_t i = 0; i < copies.size(); ++i) {
        scatter(&in_transit_[i * pair_bytes], tile(copies[i].to, layer, head), row_in_tile(copies[i].to));
      }
    }
  }
}

void KvStore::export_slot(std::int64_t slot, std::byte* out) const {
  for (int i = 0; i < layers_ * heads_; ++i, out += tile_bytes() / kTileTokens) {
    gather(tile(slot, i / heads_, i % heads_), row_in_tile(slot), out);
  }
}

void KvStore::import_slot(std::int64_t slot, const std::byte* in) {
  for (int i = 0; i < layers_ * heads_; ++i, in += tile_bytes() / kTileTokens) {
    scatter(in, tile(slot, i / heads_, i % heads_), row_in_tile(slot));
  }
}

}  // namespace octavo::cpu
